"""Commands: lists, pipelines, branches, loops, functions and redirections."""

import re
from collections.abc import Callable
from dataclasses import replace

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.shell import syntax
from airflow_provider_sqoopy.sqoop.shell.syntax import Assignment, Block, Node, Redirection, Word
from airflow_provider_sqoopy.sqoop.shell.word_parser import NAME, WordParser

DECLARATIONS = ("export", "local", "declare", "typeset", "readonly")

_END = r"(?=[ \t\n;&|()<>]|\\\n|\Z)"
_CLOSERS = rf"(?:then|elif|else|fi|do|done|esac|\}}){_END}|\)|;;|;&|\Z"
_REDIRECTION = r"(?:([0-9]{1,3})?(<<<|<<-?|<&|>&|>>|>\||<>|[<>](?!\())|(&>>?))"
_COMPARISONS = rf"(?:==|!=|=~|=|-(?:eq|ne|lt|le|gt|ge|nt|ot|ef)){_END}|<|>"
_ALL_ARGUMENTS = Word((syntax.DoubleQuoted((syntax.Parameter("@"),)),))


class ScriptParser(WordParser):
    def __init__(self, text: str, first_line: int = 1, depth: int = 0) -> None:
        super().__init__(text, first_line, depth)
        self._here_documents: list[Redirection] = []
        self.assignments: list[Assignment] = []

    def script(self) -> Block:
        block = self._block()
        if self.position < len(self.text):
            self._unexpected()
        self._read_here_documents()
        return block

    def parenthesised(self) -> Block:
        line, block = self.line, self._block()
        return block if self.take(r"\)") else self.fail("a ( is not closed", line)

    def _unexpected(self) -> None:
        # Only syntax is shown, since any other word may be a password.
        found = self.peek(rf"{_CLOSERS}|[;&|(<>]")
        self.fail(f"{found[0]} is out of place" if found and found[0] else "something is missing")

    def _blanks(self) -> None:
        self.take(r"(?:[ \t]|\\\n)*(?:#.*)?")

    def _line_breaks(self) -> None:
        self._blanks()
        while self.take("\n"):
            self._read_here_documents()
            self._blanks()

    def _keyword(self, pattern: str) -> re.Match[str] | None:
        self._blanks()
        return self.take(f"(?:{pattern}){_END}")

    def _require(self, keyword: str, opened: int) -> None:
        if not self._keyword(re.escape(keyword)):
            self.fail(f"what starts there lacks its {keyword}", opened)

    def _required_word(self) -> Word:
        self._blanks()
        if not (word := self.word()).typed:
            self._unexpected()
        return word

    def _block(self) -> Block:
        line, statements = self.line, []
        with self.nested():
            self._line_breaks()
            while not self.peek(_CLOSERS):
                statement = self._and_or(self._pipeline)
                if self.take("&"):
                    statement = syntax.Background(statement.line, statement)
                elif not (self.take(";(?![;&])|(?=\n)") or self.peek(_CLOSERS)):
                    self._unexpected()
                statements.append(statement)
                self._line_breaks()
        return Block(line, tuple(statements))

    def _and_or(self, operand: Callable[[], Node], signs: str = r"&&|\|\|") -> Node:
        first, rest = operand(), []
        self._blanks()
        while sign := self.take(signs):
            self._line_breaks()
            rest.append((sign[0], operand()))
            self._blanks()
        return syntax.AndOr(first.line, first, tuple(rest)) if rest else first

    def _pipeline(self) -> Node:
        self._keyword("time(?: +-p)?")
        if self._keyword("!"):
            with self.nested():
                return syntax.Negation(self.line, self._pipeline())
        stages = [self._command()]
        while self.take(r"\|&|\|(?!\|)"):
            self._line_breaks()
            stages.append(self._command())
        return syntax.Pipeline(stages[0].line, tuple(stages)) if stages[1:] else stages[0]

    def _command(self) -> Node:
        self._blanks()
        line = self.line
        name = r"([^\s;&|()<>'\"`$\\=]+)"
        if head := self.take(rf"function[ \t]+{name}(?:[ \t]*\([ \t]*\))?|{name}[ \t]*\([ \t]*\)"):
            self._line_breaks()
            with self.nested():
                return syntax.Definition(line, head[1] or head[2], self._command())
        if not (body := self._compound(line)):
            return self._call(line)
        redirections = []
        while redirection := self._redirection():
            redirections.append(redirection)
        return syntax.Redirected(line, body, tuple(redirections)) if redirections else body

    def _compound(self, line: int) -> Node | None:
        if expression := self.arithmetic():
            return syntax.DoubleParentheses(line, expression)
        if self.take(r"\("):
            return syntax.Subshell(line, self.parenthesised())
        parsers: dict[str, Callable[[int], Node]] = {
            "{": lambda line: self._closed_block("}", line),
            "[[": self._double_brackets,
            "if": self._if,
            "for": self._for,
            "while": lambda line: syntax.WhileLoop(line, self._block(), self._loop_body(line)),
            "until": lambda line: syntax.WhileLoop(
                line, syntax.Negation(line, self._block()), self._loop_body(line)
            ),
            "case": self._case,
        }
        if unsupported := self._keyword("select|coproc"):
            raise OptionError(f"Line {line} uses {unsupported[0]}, which no DAG can do. Remove it.")
        keyword = self._keyword("|".join(map(re.escape, parsers)))
        return parsers[keyword[0]](line) if keyword else None

    def _closed_block(self, closer: str, line: int) -> Block:
        block = self._block()
        self._require(closer, line)
        return block

    def _if(self, line: int) -> Node:
        condition, then = self._closed_block("then", line), self._block()
        if self._keyword("elif"):
            return syntax.If(line, condition, then, self._if(self.line))
        otherwise = self._block() if self._keyword("else") else Block(line)
        self._require("fi", line)
        return syntax.If(line, condition, then, otherwise)

    def _loop_body(self, line: int) -> Block:
        self._blanks()
        self.take(";")
        self._line_breaks()
        if self._keyword(r"\{"):
            return self._closed_block("}", line)
        self._require("do", line)
        return self._closed_block("done", line)

    def _for(self, line: int) -> Node:
        self._blanks()
        if self.take(r"\(\("):
            start, condition, step = (self._loop_clause(end, line) for end in (";", ";", r"\)\)"))
            return Block(line, (start, syntax.WhileLoop(line, condition, self._loop_body(line), step)))
        name = self.take(NAME + _END) or self.fail("for needs a variable's name")
        self._line_breaks()
        items = [_ALL_ARGUMENTS]
        if self._keyword("in"):
            items = []
            self._blanks()
            while not self.peek(";|\n"):
                items.append(self._required_word())
                self._blanks()
        return syntax.ForLoop(line, name[0], tuple(items), self._loop_body(line))

    def _loop_clause(self, end: str, line: int) -> Node:
        expression = self.word(";)", "()")
        if not self.take(end):
            self.fail("for (( needs three parts")
        # Its result must not end the script under set -e, and an empty condition holds.
        node = syntax.DoubleParentheses(line, expression) if expression.typed.strip() else Block(line)
        return syntax.Negation(line, syntax.Negation(line, node))

    def _case(self, line: int) -> Node:
        subject, clauses = self._required_word(), []
        self._line_breaks()
        self._require("in", line)
        self._line_breaks()
        while not self._keyword("esac"):
            self.take(r"\(")
            patterns = [self._required_word()]
            while self.take(r"[ \t]*\|"):
                patterns.append(self._required_word())
            if not self.take(r"[ \t]*\)"):
                self.fail("a pattern lacks its )")
            body = self._block()
            ending = self.take(";;&|;;|;&|(?=esac)") or self.fail("what starts there lacks its esac", line)
            clauses.append(syntax.CaseClause(tuple(patterns), body, ending[0]))
            self._line_breaks()
        return syntax.Case(line, subject, tuple(clauses))

    def _double_brackets(self, line: int) -> Node:
        body = self._alternatives()
        self._require("]]", line)
        return syntax.DoubleBrackets(line, body)

    def _alternatives(self) -> Node:
        with self.nested():
            return self._and_or(lambda: self._and_or(self._comparison, "&&"), r"\|\|")

    def _comparison(self) -> Node:
        self._line_breaks()
        line = self.line
        if self._keyword("!"):
            with self.nested():
                return syntax.Negation(line, self._comparison())
        if self.take(r"\("):
            inner = self._alternatives()
            return inner if self.take(r"\)") else self.fail("a ( is not closed", line)
        first = self._required_word()
        self._blanks()
        if sign := self.take(_COMPARISONS):
            self._blanks()
            second = self.word(" \t\n)", "()") if sign[0] == "=~" else self._required_word()
            return syntax.TestPrimary(line, sign[0], (first, second))
        if re.fullmatch("-[a-zA-Z]", first.typed):
            return syntax.TestPrimary(line, first.typed, (self._required_word(),))
        return syntax.TestPrimary(line, "-n", (first,))

    def _call(self, line: int) -> Node:
        assignments, words, redirections = list[Assignment](), list[Word | Assignment](), []
        while True:
            declares = bool(words) and isinstance(words[0], Word) and words[0].typed in DECLARATIONS
            if redirection := self._redirection():
                redirections.append(redirection)
            elif (declares or not words) and (assignment := self._assignment()):
                (words if declares else assignments).append(assignment)
                self.assignments.append(assignment)
            elif (word := self.word()).typed:
                self._refuse_broken_continuation(word)
                words.append(word)
            else:
                break
        if not (assignments or words or redirections):
            self._unexpected()
        return syntax.Call(line, tuple(assignments), tuple(words), tuple(redirections))

    def _refuse_broken_continuation(self, word: Word) -> None:
        if word.typed in ("\\ ", "\\\t") and self.peek(r"[ \t]*\n[ \t]*-"):
            raise OptionError(
                f"Line {self.line} has a space after its backslash, so the command ends there. "
                "Remove the space."
            )

    def _assignment(self) -> Assignment | None:
        if not (name := self.take(rf"{NAME}(?=(?:\[[^\n=]*\])?\+?=)")):
            return None
        index = self.bracketed() if self.take(r"\[") else None
        sign = self.take(r"\+?=") or self.fail("an assignment lacks its =")
        if not self.take(r"\("):
            return Assignment(name[0], index, sign[0] == "+=", self.word())
        items = []
        self._line_breaks()
        while not self.take(r"\)"):
            key = self.bracketed() if self.take(r"\[(?=[^\n=]*\]=)") else None
            items.append((key, self.word() if key and self.take("=") else self._required_word()))
            self._line_breaks()
        return Assignment(name[0], index, sign[0] == "+=", tuple(items))

    def _redirection(self) -> Redirection | None:
        self._blanks()
        if not (match := self.take(_REDIRECTION)):
            return None
        redirection = Redirection(
            int(match[1]) if match[1] else None, match[2] or match[3], self._required_word()
        )
        if redirection.sign in ("<<", "<<-"):
            self._here_documents.append(redirection)
        return redirection

    def _read_here_documents(self) -> None:
        waiting, self._here_documents = self._here_documents, []
        for redirection in waiting:
            line, lines = self.line, []
            end = re.sub(r"""['"\\]""", "", redirection.target.typed)
            while match := self.take(r"(?!\Z)(.*)\n?"):
                text = match[1].lstrip("\t") if redirection.sign == "<<-" else match[1]
                if text == end:
                    break
                lines.append(text + "\n")
            parts: tuple[syntax.Part, ...] = (syntax.Characters("".join(lines), is_quoted=True),)
            if end == redirection.target.typed:
                parts = self.inner("".join(lines), line).interpolated()
            redirection.target = replace(redirection.target, parts=(syntax.DoubleQuoted(parts),))
