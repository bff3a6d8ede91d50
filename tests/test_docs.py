"""The manual's links, commands, routes, TOML and variables are those of the product."""

import json
import re
import subprocess
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from urllib.parse import parse_qs, urlsplit

import jsonschema
import pytest
import typer
from markdown_it import MarkdownIt

from app.api.application import create_app
from app.cli.main import cli
from app.settings import Settings
from rainfront.config import load_config
from rainfront.errors import InputError
from tests.support import ROOT
from workers.backend import open_backend

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
PROGRAMS = ". cat createdb createuser curl docker jq make openssl pip prometheus python python3"
SETTINGS = {f"RAINFRONT_{name.upper()}" for name in Settings.model_fields}
VARIABLE = re.compile(r"RAINFRONT_[A-Z_]+")


@cache
def tokens(text):
    blocks = MarkdownIt().enable("table").parse(text)
    return [each for block in blocks for each in (block, *(block.children or ()))]


def code_blocks(text, language):
    return [each.content for each in tokens(text) if each.type == "fence" and each.info == language]


def code_spans(text):
    return [each.content for each in tokens(text) if each.type == "code_inline"]


def links(text):
    targets = (each.attrGet("href") or each.attrGet("src") for each in tokens(text))
    return [url for url in map(urlsplit, filter(None, targets)) if not url.scheme]


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page.read_text("utf-8"))
    titles = (found[n + 1].content for n, each in enumerate(found) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def shell_calls(text, folder):
    """The words of each call, as bash expands them. Every program is a function that notes them."""
    stubs = "".join(
        f"{name}() {{ local IFS=$'\\037'; printf '%s\\0' \"{name}$IFS$*\" >&3; }}\n"
        for name in [*PROGRAMS.split(), "rainfront"]
    )
    calls = []
    for block in code_blocks(text, "sh"):
        in_foreground = re.sub(r" &(?=\s)", ";", block)
        script = f"PATH=; exec 3>&1\n{stubs}{in_foreground}"
        shell = subprocess.run(["bash", "-euc", script], cwd=folder, capture_output=True, text=True)
        assert not (shell.returncode or shell.stderr), shell.stderr
        calls += [call.split("\x1f") for call in shell.stdout.split("\0")[:-1]]
    return calls


def find_command(words):
    command = typer.main.get_command(cli)
    while words and words[0] != "COMMAND" and hasattr(command, "commands"):
        assert words[0] in command.commands, f"no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


class Checks:
    """Each method raises on a page that does not agree with the product."""

    def __init__(self, schema, folder):
        self.schema, self.folder = schema, folder

    def links(self, text, page):
        for link in links(text):
            target = page.parent / link.path if link.path else page
            assert target.exists(), f"no file {link.path}"
            assert not link.fragment or link.fragment in anchors(target), f"no {link.geturl()}"

    def commands(self, text, page):
        assert not any("rainfront " in block for block in code_blocks(text, "")), "mark it as sh"
        for program, *words in shell_calls(text, self.folder):
            if program == "rainfront":
                command, rest = find_command(words)
                command.make_context("rainfront", rest)
        for span in code_spans(text):
            if span.startswith("rainfront "):
                command, rest = find_command(span.split()[1:])
                known = {"--help", *(name for each in command.params for name in each.opts)}
                assert {word for word in rest if word.startswith("--")} <= known, span
        for module in re.findall(r"python -m (benchmarks\.[a-z_]+)", text):
            assert find_spec(module), f"no module {module}"

    def routes(self, text, page):
        for program, *words in shell_calls(text, self.folder):
            if program == "curl":
                self._curl(words)
        for span in code_spans(text):
            if route := re.fullmatch(r"(?:(GET|PUT|POST|DELETE) |(?=[DN]/))([DN/]\S*)", span):
                path = re.sub("^N", "D/nowcasts/latest", route[2])
                self._operation(route[1] or "GET", re.sub("^D", "/v1/domains/name", path))

    def toml(self, text, page):
        for block in code_blocks(text, "toml"):
            (self.folder / "example.toml").write_text(block, "utf-8")
            load_config(self.folder / "example.toml")

    def variables(self, text, page):
        readers = (ROOT / name for name in ("docker-compose.yml", "tests/support.py"))
        others = VARIABLE.findall(" ".join(path.read_text("utf-8") for path in readers))
        assert not set(VARIABLE.findall(text)) - SETTINGS - set(others)

    def _curl(self, words):
        (url,) = (word for word in words if word.startswith("http://"))
        after = dict(pairwise(words))
        body = after.get("--json") or after.get("--data-binary")
        operation = self._operation(after.get("-X", "POST" if body else "GET"), url)
        if "--json" in after:
            shape = operation["requestBody"]["content"]["application/json"]["schema"]
            validator = jsonschema.Draft202012Validator(self.schema | shape)
            validator.validate(json.loads(body))

    def _operation(self, method, url):
        parts = urlsplit(url)
        for template, operations in self.schema["paths"].items():
            pattern = "[^/]+".join(map(re.escape, re.split(r"{\w+}", template)))
            if re.fullmatch(pattern, parts.path) and (found := operations.get(method.lower())):
                known = {each["name"] for each in found.get("parameters", ())}
                assert set(parse_qs(parts.query, keep_blank_values=True)) <= known, url
                return found
        raise AssertionError(f"no route {method} {url}")


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    (folder / "deploy").mkdir()
    backend = open_backend({}, f"sqlite:///{folder}/empty.sqlite", None)
    yield Checks(create_app(backend, Settings()).openapi(), folder)
    backend.database.engine.dispose()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_agrees_with_the_product(page, checks):
    for check in checks.links, checks.commands, checks.routes, checks.toml, checks.variables:
        check(page.read_text("utf-8"), page)


def test_the_readme_links_every_page():
    linked = {ROOT / link.path for link in links(PAGES[0].read_text("utf-8"))}
    assert not set((ROOT / "docs").rglob("*.md")) - linked


def test_the_manual_names_every_variable():
    text = " ".join(page.read_text("utf-8") for page in (ROOT / "docs").rglob("*.md"))
    assert not SETTINGS - set(VARIABLE.findall(text))


def sh(line):
    return f"```sh\nD=http://127.0.0.1:8000/v1/domains/demo\n{line}\n```"


@pytest.mark.parametrize(
    ("check", "text", "right", "wrong"),
    [
        ("links", "[x](docs/start.md)", "start", "begin"),
        ("links", "[x](docs/start.md#an-operator)", "operator", "opera"),
        ("links", "![x](docs/api/dashboard.png)", "api/", ""),
        ("commands", sh("rainfront serve &"), "rainfront", "rainfrnot"),
        ("commands", sh("rainfront serve &"), "serve", "run"),
        ("commands", sh("rainfront serve &"), "```sh", "```"),
        ("commands", sh("K=$(rainfront keys create x --scope read)"), "--scope", "--role"),
        ("commands", sh("for k in ingest verify; do rainfront worker $k; done"), "verify", "score"),
        ("commands", sh("rainfront grid x \\\n --out y.nc"), "--out", ""),
        ("commands", "`rainfront train --service`", "service", "archive"),
        ("commands", "`python -m benchmarks.trust`", "trust", "faith"),
        ("routes", sh("curl $D/watches"), "watches", "watch"),
        ("routes", sh("curl $D/radar --data-binary @x"), "--data-binary @x", ""),
        ("routes", sh("curl -X DELETE $D/watches/x"), "DELETE", "POST"),
        ("routes", sh('curl "$D/alerts?cursor=0"'), "cursor", "since"),
        ("routes", sh("""curl -X PUT $D/models/pin --json '{"model": "x"}'"""), '"x"', "1"),
        ("routes", "`POST N/points`", "POST", "GET"),
        ("routes", "`N/grid.tif`", "tif", "png"),
        ("toml", '```toml\n[domains.x]\npreset = "demo"\nstep_min = 5\n```', "step_min", "step"),
        ("variables", "`RAINFRONT_PORT`", "PORT", "HARBOUR"),
    ],
)
def test_a_check_finds_a_mistake(check, text, right, wrong, checks):
    getattr(checks, check)(text, PAGES[0])
    with pytest.raises(
        (AssertionError, InputError, typer.TyperException, jsonschema.ValidationError)
    ):
        getattr(checks, check)(text.replace(right, wrong), PAGES[0])
