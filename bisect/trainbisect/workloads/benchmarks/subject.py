"""Refuses a benchmark for a project that it does not use, since it would pass every change to that project."""

from packaging.utils import canonicalize_name

from trainbisect.base.errors import SetupError
from trainbisect.metadata.requirements import valid_requirements
from trainbisect.values.revision import Source
from trainbisect.workloads.benchmarks.spec import BenchmarkSpec
from trainbisect.workloads.benchmarks.versions import packages_imported_by

OWN_COMMAND = "measure this project with a command of your own in place of --bench: -- python train.py"


def refuse_project_built_on_it(spec: BenchmarkSpec, source: Source) -> None:
    """A run cannot show this: transformers imports peft wherever it is installed, and then calls none of it."""
    needs = {canonicalize_name(each.name) for each in valid_requirements(source.project.requirements)}
    project = source.project.name or "this project"
    is_built_on_it = canonicalize_name(spec.package) in needs - {canonicalize_name(project)}
    if is_built_on_it and packages_imported_by(spec.name).isdisjoint(source.packages):
        raise SetupError(
            f"the benchmark {spec.name} measures {spec.package}, and never imports {project}, which is built on it",
            "so no revision can change what it measures",
            next_step=OWN_COMMAND,
        )
