"""The page that `explain --html` writes: one file that needs no other."""

from trainbisect.report.site.templating import render
from trainbisect.values.records.explanation import Explanation


def explanation_page(explanation: Explanation) -> str:
    return render("explain.html", root=None, project="trainbisect", explanation=explanation)
