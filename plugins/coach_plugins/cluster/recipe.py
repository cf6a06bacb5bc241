"""What a machine needs in order to build the same server as the coordinator, and to prove it."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from attrs import frozen

from coach_plugins.sources import Entry, SourceTree, read_whole_source
from coverage_coach import CoachError, Launch, Settings, Subject, cached_folder
from coverage_coach.running import Composition, Request


@frozen
class Recipe:
    """Files are named by the hash of their content, and sent only to a cache that lacks them."""

    settings: Settings
    request: Request
    launch: Launch
    #: The user's source. None for a pinned release, which each machine fetches for itself.
    source: str | None
    #: The folder of the file that describes the server, if the target is such a file.
    description: str | None
    #: What must be equal on both sides, by what a person would call it.
    marks: dict[str, object]

    def follow(self, fetch: Callable[[str], SourceTree]) -> tuple[Composition, Subject]:
        def folder(content: str) -> Path:
            parent = cached_folder(
                f"shipped/{content}", lambda at: fetch(content).copy_to(at / "tree")
            )
            return parent / "tree"

        settings, target = self.settings, self.settings.target
        if self.description:
            target = str(folder(self.description) / Path(target).name)
        composition = Composition(target, self.request)
        source = folder(self.source) if self.source else None
        subject = composition.subject(source, settings.build_arguments)
        for name, mark in _marks(composition, subject).items():
            if mark != self.marks[name]:
                raise CoachError(f"its {name} differs from the coordinator's")
        return composition, subject.launched_with(self.launch)


def write_recipe(
    settings: Settings, composition: Composition, subject: Subject
) -> tuple[Recipe, dict[str, SourceTree]]:
    """Also gives the files that it names."""
    trees: dict[str, SourceTree] = {}

    def offer(tree: SourceTree) -> str:
        trees[tree.id] = tree
        return tree.id

    launch, described = subject.target.baseline(), Path(settings.target)
    source = settings.source or subject.target.source
    recipe = Recipe(
        settings,
        _request(settings, composition),
        launch,
        offer(read_whole_source(source, lambda _: True)) if source else None,
        offer(_description(described, launch)) if described.is_absolute() else None,
        _marks(composition, subject),
    )
    return recipe, trees


def _request(settings: Settings, composition: Composition) -> Request:
    """It includes what ./coach.toml says. Variables may hold secrets, and are not sent."""
    choice = composition.choice
    from_file = [
        f"{plugin}.{key}={_as_typed(given.value)}"
        for plugin, values in choice.from_file.items()
        for key, given in values.items()
    ]
    return Request(choice.only, choice.without, [*from_file, *settings.assignments])


def _as_typed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _description(path: Path, launch: Launch) -> SourceTree:
    """The file and what it launches the server with, but nothing else that lies beside it."""
    files = {
        f"{file.name}.keep" if file.name.endswith("/") else file.name: file.data
        for file in launch.files
    }
    files[path.name] = path.read_bytes()
    return SourceTree({name: Entry(data, executable=False) for name, data in files.items()})


def _marks(composition: Composition, subject: Subject) -> dict[str, object]:
    return {
        "release of Coverage Coach": version("coverage-coach"),
        "set of plugins": [
            (plugin.name, plugin.version) for plugin in composition.describe() if plugin.active
        ],
        "choice of plugin settings (see its COACH_ variables)": composition.recorded_settings(),
        "build (the source or the compiler)": subject.build.id,
    }
