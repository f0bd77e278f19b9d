from corpuslint.cli import main

main()
