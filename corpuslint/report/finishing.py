"""What is added to a report once it is whole, and before it is published."""

from collections.abc import Callable
from pathlib import Path

from corpuslint.measure.children import Children
from corpuslint.report.baseline import baseline_setter
from corpuslint.report.views.page import page_writer
from corpuslint.settings.options import Options


def finisher(options: Options, children: Children) -> Callable[[Path], None]:
    set_baseline, write_page = baseline_setter(options), page_writer(options, children)

    def finish(folder: Path) -> None:
        set_baseline(folder)
        write_page(folder)

    return finish
