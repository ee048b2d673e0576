"""The measuring step of action.yml: from GitHub's event and the action's inputs to trainbisect's command line."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from trainbisect.config.folders import cache_folder, close_caches
from trainbisect.indexes.public import public_environments

VERDICTS = {0: "no-regression", 1: "regression", 3: "inconclusive"}
SETUP_ERROR = 2
FULL_CLONE = "give actions/checkout `fetch-depth: 0`"


def main() -> int:
    inputs = json.loads(os.environ.pop("INPUTS"))
    jobs = {"gate": gate, "nightly": nightly}
    if inputs["mode"] not in jobs:
        refuse("the input `mode` is neither gate nor nightly", "write one of them")
    repository = git("rev-parse", "--show-toplevel")
    if repository is None:
        refuse("the working directory is in no git repository", "run actions/checkout first")
    try:
        further = shlex.split(inputs["arguments"].replace("\\\n", " "))
    except ValueError as error:
        refuse(f"the input `arguments` cannot be split into words ({str(error).lower()})", "check its quotes")
    report = Path(tempfile.mkdtemp(dir=os.environ["RUNNER_TEMP"]), "report.md")
    benches = [f"--bench={name}" for name in inputs["bench"].replace(",", " ").split()]
    environments, shared = cache_folder() / "environments", Path(os.environ.pop("SHARED"))
    close_caches()  # or the command could not keep the cache within its limit
    take_restored(shared, environments)
    status = jobs[inputs["mode"]](inputs, repository, ["--markdown", str(report), *benches, *further])
    if report.exists():
        append("GITHUB_STEP_SUMMARY", report.read_text(encoding="utf-8"))
        append("GITHUB_OUTPUT", f"report={report}")
        if os.environ["MAY_SAVE"] == "true" and offer_public(environments, shared):
            append("GITHUB_OUTPUT", "save=true")
    return status


def take_restored(shared: Path, environments: Path) -> None:
    """An environment works only where it was made. A runner of the user's own may have it there still."""
    environments.mkdir(exist_ok=True)
    for restored in public_environments(shared):
        if not (environments / restored.name).exists():
            shutil.move(restored, environments)
            (environments / f"{restored.name}.complete").touch()
    shutil.rmtree(shared, ignore_errors=True)


def offer_public(environments: Path, shared: Path) -> bool:
    """Any pull request's job can restore what is saved, so it holds only what anyone could download."""
    public = public_environments(environments)
    for environment in public:
        shutil.copytree(environment, shared / environment.name, symlinks=True, copy_function=link_or_copy)
    return bool(public)


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # another file system
        shutil.copy2(source, target)


def gate(inputs: Mapping[str, str], repository: str, arguments: Sequence[str]) -> int:
    if len(inputs["bench"].replace(",", " ").split()) > 1:
        refuse("a gate takes one benchmark", "a step, or an entry of a matrix, for each")
    if inputs["fail-if-inconclusive"] not in ("true", "false"):
        refuse("the input `fail-if-inconclusive` is neither true nor false", "write one of them")
    base = commit_of(inputs["base"] or base_of_event())
    status, only_noise = compare(base, "HEAD", "--repo", repository, *arguments)
    if status in VERDICTS:
        append("GITHUB_OUTPUT", f"verdict={VERDICTS[status]}")
    if only_noise and inputs["fail-if-inconclusive"] == "false":
        print("::warning::Noise left the comparison inconclusive; the job summary has the figures.")
        return 0
    return status


def compare(*arguments: str) -> tuple[int, bool]:
    """Its exit status, and whether that is "inconclusive" because of noise alone. The log gets the report."""
    command = [Path(sys.executable).with_name("trainbisect"), "compare", "--json", *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE)
    report = Path(arguments[arguments.index("--markdown") + 1])
    print(report.read_text(encoding="utf-8") if report.exists() else "", flush=True)
    return done.returncode, VERDICTS.get(done.returncode) == "inconclusive" and json.loads(done.stdout)["only_noise"]


def base_of_event() -> str:
    name, event = os.environ["GITHUB_EVENT_NAME"], json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    is_as_checked_out = git("rev-parse", "HEAD") == os.environ["GITHUB_SHA"]
    if name == "pull_request" and is_as_checked_out:
        return "HEAD^1"  # HEAD is the pull request merged into its base branch
    if name == "pull_request":  # its own branch, where HEAD^1 would leave out all but the last commit
        fork = git("merge-base", commit_of(event["pull_request"]["base"]["sha"]), "HEAD")
        return fork or refuse("the clone lacks the commit at which the pull request began", FULL_CLONE)
    if name == "merge_group":
        return str(event["merge_group"]["base_sha"])
    if name != "push" or not event["before"].strip("0"):  # zeros stand for a new branch
        refuse(f"this {name} event has no base to compare with", "set the input `base`")
    return str(event["before"])


def commit_of(base: str) -> str:
    """A checkout has other branches only as the remote's."""
    names = (base, f"origin/{base}")
    commits = (git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}") for name in names)
    return next(filter(None, commits), None) or refuse(f"the clone has no commit {base!r}", FULL_CLONE)


def nightly(inputs: Mapping[str, str], repository: str, arguments: Sequence[str]) -> int:
    if not (inputs["commits"].isdecimal() and int(inputs["commits"]) > 0):
        refuse("the input `commits` is not a whole number above 0", "commits: 20")
    if git("rev-parse", "--is-shallow-repository") == "true":
        refuse("a nightly job needs the project's history, and this clone is shallow", FULL_CLONE)
    older = min(int(inputs["commits"]), int(git("rev-list", "--count", "--first-parent", "HEAD") or 1)) - 1
    workspace = Path(os.environ["GITHUB_WORKSPACE"])
    results = workspace / inputs["results"]
    places = ("--repo", repository, "--results", str(results))
    status = trainbisect("run", f"HEAD~{older}..HEAD" if older else "HEAD", "--find", *places, *arguments)
    if inputs["site"] and status == 0:
        return trainbisect("publish", *places, "--output", str(workspace / inputs["site"]))
    return status


def trainbisect(*arguments: str) -> int:
    return subprocess.call([Path(sys.executable).with_name("trainbisect"), *arguments])


def git(*arguments: str) -> str | None:
    done = subprocess.run(["git", *arguments], capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else None


def append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        print(text, file=file)


def refuse(cause: str, next_step: str) -> NoReturn:
    print(f"error: {cause}\n  try: {next_step}", file=sys.stderr)
    sys.exit(SETUP_ERROR)


if __name__ == "__main__":
    sys.exit(main())
