"""What an engine said of its run, such as the model and the build: the key `about` of `meta`."""

from opprof.model.contents import Contents
from opprof.model.processes import process_metas

ABOUT = "about"

_FIRST, _COMMAND = ("Model", "Build", "CPU"), "Command"


def about_of(contents: Contents) -> dict[str, list[str]]:
    """The distinct texts of each title, over all processes. What has another shape is left out."""
    texts: dict[str, dict[str, None]] = {}
    for meta in process_metas(contents):
        lines = meta.get(ABOUT)
        for line in lines if isinstance(lines, tuple) else ():
            match line:
                case (str(title), str(text)) if title and text:
                    texts.setdefault(title, {})[_users_words(text) if title == _COMMAND else text] = None
    titles = sorted(texts, key=lambda title: (title == _COMMAND, (*_FIRST, title).index(title)))
    return {title: list(texts[title]) for title in titles}


def _users_words(command: str) -> str:
    """For each of several runs, opprof starts Python with options of its own, which name a new folder."""
    ours, separator, rest = command.partition(" --quiet --output=")
    if not (separator and " -m opprof run" in ours):
        return command
    return rest.partition("/ ")[2].removeprefix("-- ").replace("-m -- ", "-m ", 1) or command
