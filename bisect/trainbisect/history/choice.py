"""Opens the history that the options name."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.config.folders import cache_folder
from trainbisect.history.git.commits import GitHistory
from trainbisect.history.index.releases import ReleaseHistory
from trainbisect.indexes.settings import settings_for
from trainbisect.values.history import History
from trainbisect.values.options import DEFAULT_PACKAGE, Options


def open_history(options: Options) -> History:
    repo, package = options.history.repo, options.history.package
    if repo is None:
        return releases_of(package or DEFAULT_PACKAGE, options)
    if package is not None:
        raise SetupError(
            "--repo and --package name two different histories",
            next_step="keep --repo for commits, or --package for PyPI releases",
        )
    return GitHistory(repo, cache_folder(), options.run.offline)


@contextmanager
def head_tree(repo: str, offline: bool = False) -> Iterator[Path]:
    """The files of a repository's HEAD, which for a URL is its default branch."""
    with closing(GitHistory(repo, cache_folder(), offline)) as history:
        yield history.source(history.resolve("HEAD")).tree


def releases_of(package: str, options: Options) -> ReleaseHistory:
    return ReleaseHistory(package, cache_folder(), settings_for(options))
