"""Settings as people save and type them: each gives the right value, or a message with its line and cause."""

import re
from pathlib import Path

import pytest

from greenroom._launch.request import Request, prepare
from greenroom_core.base.address import read_token
from greenroom_core.base.errors import UsageError
from greenroom_core.settings import load
from greenroom_core.user_code import importing

SAMPLE = """\
# Noë's run
env = "é.py:make"
steps = 1e6

[ppo]
schedule = "Constant"
gamma = 0.98

[model]
hidden = [
    32,
    16,
]

[env_args]
steps = 3
"""
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(load.log, "warning", lambda text, *parts: said.append(text % parts))
    return said


def read(text, *assignments, name="job.toml", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return prepare(Request(name, load.parse_assignments(assignments, "--set"))).settings


def typed(*assignments):
    return load.validate(load.parse_assignments(["env=A-v0", *assignments], "--set"))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_reads_the_same_however_it_was_saved(encoding, line_end):
    found = read(SAMPLE.replace("\n", line_end), name="JOB.TOML", encoding=encoding)
    assert (found.env, found.steps, found.ppo.schedule) == ("é.py:make", 10**6, "constant")
    assert (found.ppo.gamma, found.model.hidden, found.env_args) == (0.98, (32, 16), {"steps": 3})


@pytest.mark.parametrize("written", ["1e5", "1E5", "100_000", "100000.0", '"100000"', '"1e5"', "0.1e6"])
def test_a_count_in_a_file_or_an_option(written):
    assert read(SAMPLE.replace("1e6", written)).steps == typed(f"steps={written}").steps == 100_000


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ('"é.py:make"', r'"C:\Users\me\env.py:make"', 2, "single quotes"),
        ('"é.py:make"', r'"C:\new\table.py:make"', 2, "single quotes"),
        ('"é.py:make"', r'"envs\table.py:make"', 2, "single quotes"),
        ("steps = 3", r'folder = "C:\temp\"', 16, "single quotes"),
        ("[model]", '[model]\nmodule = "nets\\big.py:Net"', 10, "single quotes"),
        ('"Constant"', "\u201cconstant\u201d", 6, "curly quotes"),
        ('"Constant"', '"constant\u201d', 6, "curly quotes"),
        ('"Constant"', "constant", 6, "Text goes in quotes"),
        ('"Constant"', '"constant', 6, "never closed"),
        ('"Constant"', '"const"', 6, "'linear', 'constant' or 'adaptive'"),
        ("0.98", "0,98", 7, "a point for decimals"),
        ("0.98", '"0,98"', 7, "a point for decimals"),
        ("0.98", ".98", 7, "a digit on each side"),
        ("0.98", "98", 7, "ppo.gamma = 98 .* less than or equal to 1"),
        ("0.98", "nan", 7, "ppo.gamma = nan"),
        ("0.98", "\u22120.98", 7, "minus sign"),
        ("0.98", "", 7, "value is missing"),
        ("0.98", "None", 7, "no null"),
        ("0.98", "0.98 // far", 7, "comment begins with #"),
        ("1e6", "1,000,000", 3, "no commas"),
        ("1e6", "1 000 000", 3, "no commas or spaces"),
        ("1e6", "1M", 3, "1e5"),
        ("steps = 1e6", "shared = True", 3, "true or false, in lower case"),
        ("steps = 1e6", "steps: 1e6", 3, "not a colon"),
        ("steps = 1e6", "steps\u00a0= 1e6", 3, "no-break space"),
        ("steps = 1e6", "stepz = 1e6", 3, "Did you mean steps"),
        ("steps = 1e6", "gamma = 0.9", 3, "Did you mean ppo.gamma"),
        ("steps = 1e6", "eval = { episodes = 0 }", 3, "eval.episodes = 0"),
        ("steps = 1e6", "eval.episodes = 0 # not eval.episodes = 1", 3, "eval.episodes = 0"),
        ("gamma = 0.98", "gamma = 0.98\ngamma = 0.9", 8, "set twice"),
        ("steps = 1e6", 'stepping = "Togther"', 3, "stepping"),
        ("gamma = 0.98", "steps = 5", 7, "goes above the first"),
        ("gamma = 0.98", "n_steps = 5", 7, "another library's name"),
        ("[model]", "[ppo]", 9, "has begun above"),
        ("[model]", "[Model]", 9, "Did you mean model"),
        ("    16,", "    0,", 10, "model.hidden.1 = 0"),
        ("    16,\n]", "    16,", 10, "never closed"),
        ("steps = 3\n", "sizes = [1,\n 2", 16, "never closed"),
        ("steps = 3\n", "flags = [\n True,\n]", 17, "true or false"),
        ("# Noë's run", "```toml", 1, "code fence"),
    ],
)
def test_a_mistake_in_a_file_is_given_with_its_line_and_cause(old, new, line, cause):
    with pytest.raises(UsageError, match=rf"^job.toml, line {line}: .*{cause}"):
        read(SAMPLE.replace(old, new).replace("\n", "\r\n"), encoding="utf-16")


def test_each_source_has_its_own_lines():
    source = '[[sources]]\nname = "{}"\nenv = "A-v0"\n'
    text = source.format("a") + source.format("b c") + "steps = 5\n[[sources]]\nname = 'd'\n"
    with pytest.raises(UsageError) as raised:
        read(text)
    assert re.findall(r"line (\d+): (\S+)", str(raised.value)) == [
        ("5", "sources.1.name"),
        ("7", "sources.1.steps"),
        ("8", "sources.2.env"),
    ]
    assert "goes above the first" in str(raised.value)


def test_a_file_is_not_blamed_for_an_option():
    with pytest.raises(UsageError, match=r"^ppo.gamma = 7 cannot"):
        read(SAMPLE, "ppo.gamma=7")


def test_a_file_that_cannot_be_read_says_why():
    with pytest.raises(UsageError, match=r"line 2: .*Save it as UTF-8"):
        read(SAMPLE.replace("ë", "e"), encoding="cp1252")
    with pytest.raises(UsageError, match=r"names end in \.toml"):
        read(SAMPLE, name="job.toml.txt")


@pytest.mark.parametrize("path", [r"C:\new\table.py", r"data\train.csv", r"D:\runs", r"..\bars"])
def test_a_path_for_the_env_that_toml_mangles_is_pointed_out(path, warnings):
    assert read(f"{SAMPLE}path = '{path}'").env_args["path"] == path
    assert typed(f"env_args.path={path}").env_args["path"] == path
    assert not warnings
    read(f'{SAMPLE}path = "{path}"')
    typed(f'env_args.path="{path}"')
    assert re.match(r"job.toml, line 17: env_args.path looks like a path.*single quotes", warnings[0])
    assert re.match(r"--set env_args.path looks like a path.*single quotes", warnings[1])


def test_an_escape_that_is_meant_passes_in_silence(warnings):
    found = read(SAMPLE + 'separator = "\\t"\nprompt = "Go left.\\nThen stop."')
    assert (found.env_args["separator"], found.env_args["prompt"]) == ("\t", "Go left.\nThen stop.")
    assert not warnings


def test_a_relative_windows_path_finds_its_file_on_any_system(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)  # So that what the import adds is taken away again.
    (tmp_path / "envs").mkdir()
    (tmp_path / "envs" / "tiny_maze.py").write_text("def make():\n    return 7\n")
    name = read(r"env = 'envs\tiny_maze.py:make'").env
    assert importing.load_callable(name, [str(tmp_path)])() == 7


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (".5", 0.5),
        ("-5.", -5.0),
        ("FALSE", False),
        ("True", True),
        ("12#3", "12#3"),
        ("007", "007"),
        ("", ""),
    ],
)
def test_an_argument_for_the_env_as_people_type_it(text, value, warnings):
    assert repr(typed(f"env_args.x={text}").env_args["x"]) == repr(value)
    assert not warnings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,5", "a point for decimals"),
        ("[True, False]", "in lower case"),
        ("[left, right]", "Text goes in quotes"),
        ("\u201cleft\u201d", "curly quotes"),
        (r'"C:\Users"', "single quotes"),
    ],
)
def test_a_value_that_was_meant_as_toml_and_is_not_is_pointed_out(text, cause, warnings):
    assert typed(f"env_args.x={text}").env_args["x"] == text
    assert re.match(f"--set env_args.x is not TOML.*{cause}", warnings[0])


@pytest.mark.parametrize("text", ["1,000,000", "1,000", "1 000", "100k", "10**6"])
def test_a_count_that_is_unclear_is_refused(text):
    with pytest.raises(UsageError, match=r"^steps = .*100_000"):
        typed(f"steps={text}")


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("token", ["s3cré t", "D06A", ")^N}zLtQ[;~xmFM%"])
def test_a_token_file_however_it_was_saved(token, encoding, tmp_path, monkeypatch):
    (tmp_path / "token").write_bytes(f"{token} \r\n\r\n".encode(encoding))
    monkeypatch.delenv("GREENROOM_TOKEN", raising=False)
    monkeypatch.setenv("GREENROOM_TOKEN_FILE", "token")
    assert read_token() == token


def test_a_count_that_may_be_meant_in_thousands_is_read_as_toml_has_it_with_a_warning(caplog):
    layer = load.parse_assignments(["env=CartPole-v1", "steps=123.000"], "--set")
    assert load.validate(layer).steps == 123
    assert "123.000 is read as 123. For thousands, write 123_000." in caplog.text
