"""Jinja under the product's rules for job data.

The rules are compiled in, through Jinja's code generator. That class has no stable interface, so this is the only
module that touches it.
"""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context
from jinja2.utils import missing

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.core.manifest import DEFAULT_LOCALE
from airflow_nextpdf_stream.render import filters
from airflow_nextpdf_stream.render.amounts import looks_like_number
from airflow_nextpdf_stream.render.fields import Absent, BadValueError, field
from airflow_nextpdf_stream.render.locales import job_locale
from airflow_nextpdf_stream.render.values import ARITHMETIC, COMPARISONS, is_true, to_text


def environment(**options: Any) -> jinja2.Environment:
    """A Jinja environment with the data rules and the filters. ``options`` are Jinja's: ``autoescape``, ``loader``."""
    # The optimiser would work out constant expressions while compiling, by Python's rules and with no locale.
    made = _Environment(undefined=Absent, finalize=_printed, optimized=False, **options)
    filters.install(made)
    return made


def render(template: jinja2.Template, data: dict[str, Any], locale: str) -> str:
    """The text of a template of ``environment()`` for one job, or a ``RenderError`` with file, line and field."""
    with rendering(template, data, locale):
        return template.render(variables(data, locale))


def variables(data: dict[str, Any], locale: str) -> dict[str, Any]:
    """The data's fields, with ``data`` (for ``data["Invoice No"]``) and ``locale`` unless it has such fields."""
    return {"data": data, "locale": locale or DEFAULT_LOCALE, **data}


@contextmanager
def rendering(template: jinja2.Template, data: dict[str, Any], locale: str) -> Iterator[None]:
    """Give filters the job's locale, and turn whatever the template raises into a ``RenderError``."""
    token = job_locale.set(locale)
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, BadValueError):
            error.located(data)
        plain = isinstance(error, (RenderError, jinja2.TemplateError))
        problem = str(error) if plain else f"{type(error).__name__}: {error}"
        raise RenderError(f"{_place(template, error)}: {problem}") from error
    finally:
        job_locale.reset(token)


def _place(template: jinja2.Template, error: Exception) -> str:
    name, line = template.name or "template", getattr(error, "template_line", None)
    for frame, number in traceback.walk_tb(error.__traceback__):
        if "__jinja_exception__" in frame.f_globals:  # Jinja has already put the template's line in the traceback.
            filename = frame.f_code.co_filename
            name, line = name if filename.startswith("<") else Path(filename).name, number
        elif running := frame.f_globals.get("__jinja_template__"):
            name, line = running.name or name, running.get_corresponding_lineno(number)
    return f"{name}, line {line}" if line else name


@jinja2.pass_context  # Which also keeps Jinja from working out constant output while compiling.
def _printed(_context: Context, value: Any) -> Any:
    return value if hasattr(type(value), "__html__") else to_text(value)


def _path(node: nodes.Node) -> str | None:
    """The expression as the template spells it, if it is a plain chain of names."""
    if isinstance(node, nodes.Name):
        return node.name
    if isinstance(node, nodes.Getattr) and (owner := _path(node.node)):
        return f"{owner}.{node.attr}"
    if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const) and (owner := _path(node.node)):
        key = node.arg.value
        return str(key) if owner == "data" else f"{owner}[{key}]"
    return None


def _is_wording(node: nodes.Node) -> bool:
    """Whether the template itself shows this to be text, as in ``first + " " + last`` or ``"-" * 20``."""
    if isinstance(node, nodes.Add):
        return _is_wording(node.left) or _is_wording(node.right)
    return isinstance(node, nodes.Const) and isinstance(node.value, str) and not looks_like_number(node.value)


def _tested(node: nodes.Node) -> nodes.Node:
    if isinstance(node, (nodes.And, nodes.Or)):
        return type(node)(_tested(node.left), _tested(node.right), lineno=node.lineno)
    if isinstance(node, (nodes.Compare, nodes.Test, nodes.Not)):
        return node
    return nodes.Call(nodes.EnvironmentAttribute("is_true"), [node], [], None, None, lineno=node.lineno)


class _Generator(CodeGenerator):
    def _call(self, function: str, frame: Frame, *arguments: nodes.Node | str) -> None:
        self.write(f"environment.{function}(")
        for argument in arguments:
            self.write(argument) if isinstance(argument, str) else self.visit(argument, frame)
            self.write(", ")
        self.write(")")

    def _binary(self, node: nodes.BinExpr, frame: Frame) -> None:
        if isinstance(node, nodes.Add) and _is_wording(node):
            self._concat(nodes.Concat([node.left, node.right]), frame)
        elif isinstance(node, (nodes.Mul, nodes.Mod)) and _is_wording(node.left):
            self._call("call_text_operator", frame, repr(node.operator), node.left, node.right)
        else:
            self._call(f"arithmetic[{node.operator!r}]", frame, node.left, node.right)

    def _unary(self, node: nodes.UnaryExpr, frame: Frame) -> None:
        self._call(f"arithmetic[{node.operator!r}]", frame, "0", node.node)

    def _concat(self, node: nodes.Concat, frame: Frame) -> None:
        escaping = frame.eval_ctx.volatile or frame.eval_ctx.autoescape
        self.write("markup_join((" if escaping else "''.join((")
        for part in node.nodes:
            known = isinstance(part, nodes.Const) and isinstance(part.value, str)
            self.visit(part, frame) if known else self._call("to_text", frame, part)
            self.write(", ")
        self.write("))")

    def _compare(self, node: nodes.Compare, frame: Frame) -> None:
        left = node.expr
        self.write("(")
        for index, operand in enumerate(node.ops):
            self.write(" and " if index else "")
            self._call(f"comparisons[{operand.op!r}]", frame, left, operand.expr)
            left = operand.expr
        self.write(")")

    def _const(self, node: nodes.Const, frame: Frame) -> None:
        if isinstance(node.value, float):
            self._call("decimal", frame, repr(repr(node.value)))
        else:
            super().visit_Const(node, frame)

    def _getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        self._call("field", frame, node.node, repr(node.attr), repr(_path(node)))

    def _getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        if isinstance(node.arg, nodes.Slice):
            super().visit_Getitem(node, frame)
        else:
            self._call("field", frame, node.node, node.arg, repr(_path(node)))

    def _function_call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        if isinstance(node.node, nodes.EnvironmentAttribute):
            self._call(node.node.name, frame, *node.args)
            return
        if isinstance(node.node, nodes.Getattr):  # Only a call reaches a method: `totals.items()`.
            arguments = [node.node.node, nodes.Const(node.node.attr)]
            node.node = nodes.Call(nodes.EnvironmentAttribute("method"), arguments, [], None, None)
        super().visit_Call(node, frame, forward_caller=forward_caller)

    def _not(self, node: nodes.Not, frame: Frame) -> None:
        super().visit_Not(nodes.Not(_tested(node.node)), frame)

    def _conditional(self, node: nodes.CondExpr, frame: Frame) -> None:
        super().visit_CondExpr(nodes.CondExpr(_tested(node.test), node.expr1, node.expr2 or nodes.Const(None)), frame)

    def _if(self, node: nodes.If, frame: Frame) -> None:
        for branch in (node, *node.elif_):
            branch.test = _tested(branch.test)
        super().visit_If(node, frame)

    def _for(self, node: nodes.For, frame: Frame) -> None:
        node.iter = nodes.Call(nodes.EnvironmentAttribute("items_of"), [node.iter], [], None, None, lineno=node.lineno)
        node.test = node.test and _tested(node.test)
        super().visit_For(node, frame)

    def _tuple(self, node: nodes.Tuple, frame: Frame) -> None:
        """One item a line, so that an error names the line of the item and not that of the statement."""
        self.write("(")
        for item in node.items:
            if item.lineno and node.ctx == "load":
                self.newline(item)
            self.visit(item, frame)
            self.write(", ")
        self.write(")")

    def get_visitor(self, node: nodes.Node) -> Any:
        own = _VISITORS.get(type(node))
        return own.__get__(self) if own else super().get_visitor(node)


_VISITORS: dict[type[nodes.Node], Callable[..., None]] = {
    **dict.fromkeys((nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod), _Generator._binary),
    nodes.Pow: _Generator._binary,
    nodes.Neg: _Generator._unary,
    nodes.Pos: _Generator._unary,
    nodes.Concat: _Generator._concat,
    nodes.Compare: _Generator._compare,
    nodes.Const: _Generator._const,
    nodes.Getattr: _Generator._getattr,
    nodes.Getitem: _Generator._getitem,
    nodes.Call: _Generator._function_call,
    nodes.Not: _Generator._not,
    nodes.CondExpr: _Generator._conditional,
    nodes.If: _Generator._if,
    nodes.For: _Generator._for,
    nodes.Tuple: _Generator._tuple,
}


class _Context(Context):
    def resolve_or_missing(self, key: str) -> Any:
        if key in self.vars:
            return self.vars[key]
        value = field(self.parent, key)
        return missing if type(value) is Absent and key not in self.parent else value


class _Environment(jinja2.Environment):
    """Holds what the generated code calls."""

    code_generator_class = _Generator
    context_class = _Context
    arithmetic, comparisons, decimal = ARITHMETIC, COMPARISONS, Decimal
    field = getitem = getattr = staticmethod(field)  # type: ignore[assignment]
    is_true = staticmethod(is_true)
    to_text = staticmethod(to_text)

    def method(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Absent):
            owner.fail()
        return super().getattr("" if owner is None else owner, name)

    @staticmethod
    def items_of(value: Any) -> Any:
        """What ``for`` walks: nothing for null, and the lines of a text, as an address may be either."""
        return () if value is None else value.splitlines() if isinstance(value, str) else value

    @staticmethod
    def call_text_operator(symbol: str, text: str, value: Any) -> Any:
        return text % value if symbol == "%" else text * int(ARITHMETIC["+"](0, value))
