"""The repository that a command uses when the flags name none."""

import os
from dataclasses import replace
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.config.project.file import find_file, repository_holding, shown
from trainbisect.values.options import HistoryOptions, Options
from trainbisect.workloads.declared.choice import declaration_named


def with_default_repository(options: Options, benches: tuple[str, ...] = ()) -> Options:
    """The one that holds trainbisect.toml, or with --asv the current folder. Elsewhere the options stay as they are."""
    if options.history != HistoryOptions():
        return options
    file = find_file(Path.cwd())
    folder = Path.cwd() if options.workload.asv else file and file.parent
    if folder and (repository := repository_holding(folder)):
        return replace(options, history=HistoryOptions(os.path.relpath(repository)))
    if options.workload.asv:
        raise SetupError("this folder is in no git repository", next_step="name the project with --repo or --package")
    if file and any(declaration_named(name, None) for name in (*benches, options.workload.bench) if name):
        raise SetupError(
            f"{shown(file)} is in no git repository", next_step="name the project with --repo or --package"
        )
    return options
