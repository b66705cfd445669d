"""A layout template: compiled once, then called for each job."""

import re
import unicodedata
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import nodes

from airflow_nextpdf_stream.core.errors import RenderError, Wording
from airflow_nextpdf_stream.core.manifest import DEFAULT_LOCALE
from airflow_nextpdf_stream.core.ports import RenderRequest
from airflow_nextpdf_stream.render import expressions
from airflow_nextpdf_stream.render.billing.reader import BillingReader
from airflow_nextpdf_stream.render.contract import Document, Template
from airflow_nextpdf_stream.render.data.conventions import conventions
from airflow_nextpdf_stream.render.data.fields import BadValueError
from airflow_nextpdf_stream.render.layout.blocks import Draft, Instance
from airflow_nextpdf_stream.render.layout.compiling.blocks import Compiler
from airflow_nextpdf_stream.render.layout.divisions import Division
from airflow_nextpdf_stream.render.layout.facts import naming
from airflow_nextpdf_stream.render.layout.grammar import Entry, suggestion
from airflow_nextpdf_stream.render.layout.looks import Looks
from airflow_nextpdf_stream.render.layout.navigation import Marks
from airflow_nextpdf_stream.render.layout.pages import Paginator
from airflow_nextpdf_stream.render.layout.parts import Parts, text_of
from airflow_nextpdf_stream.render.layout.pictures import Pictures
from airflow_nextpdf_stream.render.layout.pieces import LayoutError
from airflow_nextpdf_stream.render.layout.program import Program, Scope, Statements, apply, name, names_in
from airflow_nextpdf_stream.render.layout.tables import running_total
from airflow_nextpdf_stream.render.pdf.file import PdfFile
from airflow_nextpdf_stream.render.settings import RenderSettings
from airflow_nextpdf_stream.render.stages import Stages
from airflow_nextpdf_stream.render.text.styles import TextContext
from airflow_nextpdf_stream.render.text.typefaces import Subsets

_LANGUAGE = re.compile(r"[A-Za-z]{2,3}(?:-[A-Za-z0-9]{1,8}){0,4}").fullmatch
_ODD_SPACE = re.compile("[\t\u00a0\u2000-\u200b\u202f\u3000]")
_MOST_SUSPECTS = 5


def load(path: Path, settings: RenderSettings) -> Template:
    return expressions.watchable(partial(_load, path, settings))


def _load(path: Path, settings: RenderSettings) -> Template:
    text, parts = text_of(path), Parts(path, settings)
    try:
        return _compiled(text, parts, settings)
    except LayoutError as error:
        blamed = (path.suffix != ".md" and _odd_space(text, error, path, settings)) or error
        raise RenderError(f"{parts.place(blamed.template_line)}: {blamed}") from error


def _compiled(text: str, parts: Parts, settings: RenderSettings) -> "_Layout":
    return _Layout(parts.whole(text), parts, settings)


def _odd_space(text: str, error: LayoutError, path: Path, settings: RenderSettings) -> LayoutError | None:
    """Blame a tab or a no-break space, as pasted from a web page, if the error goes away without it."""
    lines = text.split("\n")
    suspects = [index for index, line in enumerate(lines) if _ODD_SPACE.search(line)]
    for index in sorted(suspects, key=lambda index: abs(index + 1 - error.template_line))[:_MOST_SUSPECTS]:
        try:
            _compiled(
                "\n".join([*lines[:index], _ODD_SPACE.sub(" ", lines[index]), *lines[index + 1 :]]),
                Parts(path, settings),
                settings,
            )
        except LayoutError as other:
            if (str(other), other.template_line) == (str(error), error.template_line):
                continue
        space = _ODD_SPACE.findall(lines[index])[0]
        what = "a tab" if space == "\t" else f"a {unicodedata.name(space).lower()} (U+{ord(space):04X})"
        return LayoutError(f"this line has {what} where YAML needs plain spaces; replace it", index + 1)
    return None


class _Layout:
    def __init__(self, template: Entry, parts: Parts, settings: RenderSettings) -> None:
        if "body" not in template.values:
            raise LayoutError("'body' is missing here", template.line)
        self._parts = parts
        self._labels = _label_sets(template.get("labels", {}))
        self._pictures = Pictures(settings)
        looks = Looks(template, settings)
        program = Program(
            parts.users_place, _labels=self._labels_for, _language=_language, _running_total=running_total
        )
        compiler = Compiler(program, looks, parts, template)
        self._program = program.compile(self._statements(template, program, compiler, looks), parts.name)
        self._blocks, self._font_names, self._ink = compiler.blocks, looks.font_names, looks.default["color"]
        self._bookmarks, self._has_sections = template.get("bookmarks", True), compiler.margins.has_sections
        uses_headings = self._bookmarks or self._has_sections or compiler.has_contents
        self._is_marked = (
            compiler.texts.has_marks or (compiler.texts.has_headings and uses_headings) or compiler.has_contents
        )
        self._is_measured = compiler.has_fixed_boxes
        self._primary_faces = [typeface.faces[0] for typeface in looks.typefaces.values()]

    def _statements(self, template: Entry, program: Program, compiler: Compiler, looks: Looks) -> Statements:
        """Return a program that appends to ``_result`` what ``__call__`` unpacks."""
        scope = Scope()
        tag = apply("_language", program.text(template.get("language"), scope))
        scope.statements.append(nodes.Assign(name("_tag", "store"), tag, lineno=1))
        if self._labels:
            labels = apply("_labels", name("_tag"), nodes.Name("labels", "load", lineno=1))
            scope.statements.append(nodes.Assign(name("labels", "store"), labels, lineno=1))
        scope.statements += program.assignments(template.get("set", {}))
        # The program prints nothing else. Here it has read the job's data, so one stage of the render ends.
        scope.statements.append(nodes.Output([nodes.TemplateData("", lineno=1)], lineno=1))
        scope.statements += naming(template.get("facts", {}), program)
        texts = [program.text(template.get(key), scope) for key in ("title", "author", "direction")]
        self._direction_names = names_in([texts[2]])
        margins = compiler.margins
        self._plan, paper = margins.whole(scope)
        initial = nodes.Tuple([nodes.Name(variable, "load", lineno=1) for variable in margins.running], "load")
        scope.statements.append(nodes.Assign(name("_initial", "store"), initial, lineno=1))
        body = compiler.body(template["body"], looks.default, scope)
        scope.statements += margins.macros
        macros = nodes.Tuple([name(macro.name) for macro in margins.macros], "load")
        results = [body, macros, name("_initial"), margins.own_section(), name("_tag"), *texts, *paper]
        return [*scope.lasting(), program.emit("_result", results, 1)]

    def __call__(self, job: RenderRequest) -> Stages[Document]:
        with expressions.rendering(self._program, job, self._parts.place):
            result: list[Instance] = []
            standards, billing = job.standards, BillingReader(job)
            variables = expressions.variables(job, billing)
            for _ in self._program.generate(variables, _result=result, _tagged=standards.tagged):
                yield 0
            yield 0
            body, macros, initial, own_section, tag, title, author, direction, paper, letterhead = result[0]
            if direction.lower() not in ("", "ltr", "rtl"):
                raise BadValueError("$value is not a direction", direction, "use ltr or rtl").among(
                    self._direction_names
                )

            def header_and_footer(macro: int, number: Any, count: Any, section: str, *more: Any) -> Any:
                macros[macro](result, number, count, own_section[0] if own_section else section, *more)
                return result.pop()

            page, subsets = self._plan.page(paper.strip()), Subsets(self._font_names, self._primary_faces)
            context = TextContext(tag, subsets, direction.lower() == "rtl", standards.tagged)
            file = PdfFile(page.width, page.height, standards)
            marks = Marks() if self._is_marked else None
            draft = Draft(
                self._blocks,
                file,
                context,
                self._pictures,
                context.right_to_left,
                self._ink,
                page,
                marks,
                self._is_measured,
            )
            whole = Division(self._plan, page, letterhead)
            paginator = Paginator(whole, header_and_footer, draft, has_sections=self._has_sections)
            yield from paginator.add_pages(body, initial, bookmarks=self._bookmarks)
            yield 0
            for character in subsets.private_characters() if standards.archival == "3a" else ():
                code = f"U+{ord(character):04X}"
                problem = Wording("PDF/A-3a 6.2.11.7: the private character $code cannot be read out", code=code)
                raise BadValueError(problem, character, "replace it, or use a-3b", part=True)
            fonts = subsets.resources()
            yield 0
            content = file.finish(fonts, title=title, author=author, language=tag)
            document = Document(content, meets_standards=True, invoice=billing.invoice, facts=billing.facts)
            billing.check_page(lambda: document.pdf)
            return document

    def _labels_for(self, tag: str, own: Any) -> dict[str, Any]:
        """Return the template's labels for a language, with those that the data brings in their place."""
        tag = tag.lower()
        while tag and tag not in self._labels:
            tag = tag.rpartition("-")[0]
        labels = self._labels[tag]
        if not isinstance(own, Mapping):
            return dict(labels)  # An expression can change it.
        for label in own:
            if label not in labels:
                raise RenderError(f"the template has no label {label[:60]!r}; {suggestion(label[:60], labels)}")
        return labels | {label: text for label, text in own.items() if text is not None}


def _language(text: str) -> str:
    """Return the language's tag, or else the job's locale.

    A spreadsheet may have a column Language of its own, with "Spanish" in it. That is no reason to fail.
    """
    tag = text.strip().replace("_", "-")
    return tag if _LANGUAGE(tag) else conventions().locale or DEFAULT_LOCALE


def _label_sets(languages: dict[str, dict[str, Any]]) -> dict[str, dict[str, str]]:
    """Return the labels by each language's lower-case tag.

    The first language fills the gaps of the others, and under "" stands in for all the rest.
    """
    sets = {tag.lower().replace("_", "-"): {k: v.text for k, v in texts.items()} for tag, texts in languages.items()}
    first = next(iter(sets.values()), {})
    return {tag: first | sets.get(tag.partition("-")[0], {}) | texts for tag, texts in sets.items()} | (
        {"": first} if sets else {}
    )
