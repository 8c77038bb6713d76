"""Starting the server with the pages' code loaded. `python -m miner.dashboard.server` takes `streamlit run`'s flags."""

import gc
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import miner.dashboard


def serve(flags: list[str]) -> None:
    gc.disable()  # imports make many objects and no garbage
    from streamlit.web import cli

    for module in walk_packages(miner.dashboard.__path__, "miner.dashboard."):
        import_module(module.name)
    gc.freeze()
    gc.enable()
    package = Path(__file__).parents[1]
    installed, in_clone = package / "site" / "app.py", package.parent / "app.py"
    cli.main(["run", str(installed if installed.exists() else in_clone), *flags], prog_name="streamlit")


if __name__ == "__main__":
    serve(sys.argv[1:])
