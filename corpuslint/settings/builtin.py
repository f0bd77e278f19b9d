"""Where the top-level `rules/` folder is: inside an installed wheel, or beside a checkout's package."""

from pathlib import Path

from corpuslint.errors import UsageError, did_you_mean

_PACKAGE = Path(__file__).resolve().parent.parent
DATA = _PACKAGE / "_rules" if (_PACKAGE / "_rules").is_dir() else _PACKAGE.parent / "rules"


def profile_names() -> list[str]:
    return sorted(path.stem for path in DATA.glob("*.toml"))


def alphabet_names() -> list[str]:
    return sorted(path.stem for path in (DATA / "alphabets").glob("*.txt"))


def alphabet_path(choice: str) -> Path:
    if choice in alphabet_names() and not Path(choice).is_file():
        return DATA / "alphabets" / f"{choice}.txt"
    if not Path(choice).is_file():
        names = alphabet_names()
        hint = did_you_mean(choice, names) or f" The built-in ones are {' and '.join(names)}."
        raise UsageError(f"--alphabet: there is no file called {choice}.{hint}")
    return Path(choice)
