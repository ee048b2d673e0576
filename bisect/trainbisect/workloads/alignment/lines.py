"""Keeps a printed name to the lines that the first run gave it on."""

from dataclasses import replace

from trainbisect.values.measurement import Measurement, Observation, PrintedLine


class FirstLines:
    """Otherwise the commit that adds "an untrained copy: loss = 9.1" to the end of the log would be blamed."""

    def __init__(self) -> None:
        self._lines: dict[str, tuple[PrintedLine, ...]] = {}

    def kept(self, run: Measurement) -> Measurement:
        metrics, unread, notes = dict(run.metrics), {}, list(run.notes)
        for name, each in run.metrics.items():
            if each.lines:
                first = self._lines.setdefault(name, each.lines)
                if (kept := _from_known_lines(each, first)) is None:
                    unread[name] = f"{name} ends on one kind of line in one run, which another does not print"
                elif kept is not each:
                    metrics[name] = kept
                    if kept.value != each.value and not each.by_name_only:
                        notes.append(
                            f"Some runs end with {name} on a line that the first run lacks. That was left out."
                        )
        return replace(run, metrics=metrics, notes=tuple(notes)).with_unread(unread)


def _from_known_lines(seen: Observation, first: tuple[PrintedLine, ...]) -> Observation | None:
    known = [line for line in seen.lines if any(line.wording == each.wording for each in first)]
    bound = next((line for line in known if line.wording == first[-1].wording), None)
    if len(known) == len(seen.lines):
        return seen if bound else None
    # Where the old lines have become fewer, the new ones are those in other words.
    is_reworded = bound is None or bound.count < first[-1].count
    if is_reworded:
        return seen
    # A training that goes on in other words gives a later result, which may be the regression.
    last = known[-1]
    for line in seen.lines[seen.lines.index(last) + 1 :]:
        last = line if _carries_on(line, last) else last
    return replace(seen, value=last.value)


def _carries_on(line: PrintedLine, earlier: PrintedLine) -> bool:
    """Whether it counts on from where the earlier lines ended, at their pace. A single line may only sum those up."""
    counts_alike = [number < 0 for number in line.first_place] == [number < 0 for number in earlier.last_place]
    begins_again = line.first_place <= earlier.first_place
    if begins_again or not (counts_alike and earlier.last_place <= line.first_place < line.last_place):
        return False
    for began, ended, resumed in zip(earlier.first_place, earlier.last_place, line.first_place, strict=True):
        if resumed != ended:
            mean_gap = max(1, (ended - began) / max(1, earlier.count - 1))
            return resumed - ended < 2 * mean_gap  # a line for the first or the last step shortens the mean
    return True
