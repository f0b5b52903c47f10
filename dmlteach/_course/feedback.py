"""nbgrader's feedback page, with each mark named after its task."""

import html
import re
from typing import Any

from nbconvert.exporters import HTMLExporter

from dmlteach._course.submission import grade_id

_KINDS = {"Test cell": "code", "Written response": "written answer", "Comment": "comment"}
# nbgrader's own style runs a table's columns together.
_STYLE = """<style>
th, td { padding: 2px 10px } table { margin-bottom: 1em } .anchor-link { display: none }
</style>"""


class FeedbackExporter(HTMLExporter):
    def from_notebook_node(self, nb: Any, resources: Any = None, **options: Any) -> Any:
        tasks, task = {}, ""
        for cell in nb.cells:
            if cell.cell_type == "markdown" and cell.metadata.get("nbgrader", {}).get("locked"):
                task = [task, *re.findall(r"(?m)^## (.*)", cell.source)][-1]
            tasks[grade_id(cell)] = task or grade_id(cell)

        def named(link: re.Match[str]) -> str:
            id = link[1].removeprefix("comment-") if link[2] == "Comment" else link[1]
            name = html.escape(tasks.get(id) or id)
            return f'<a href="#{link[1]}">{name}: {_KINDS[link[2]]}</a>'

        page, resources = super().from_notebook_node(nb, resources, **options)
        page = page.replace("</head>", f"{_STYLE}</head>", 1)
        return re.sub(rf'<a href="#([-\w]+)">({"|".join(_KINDS)})</a>', named, page), resources
