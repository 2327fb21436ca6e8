"""Whatever has been public stays: tests/interface.txt lists it."""

import pytest

import greenroom
import interface


@pytest.mark.parametrize("part", interface.PARTS)
def test_the_interface_is_as_recorded(part):
    assert interface.recorded(part)
    if found := interface.differences(interface.recorded(part), interface.present(part)):
        pytest.fail(found, pytrace=False)


@pytest.mark.parametrize(
    ("changed", "lost"),
    [
        (lambda run, which="best", *, seed=None: None, "load_policy takes checkpoint='best'"),
        (lambda run, checkpoint="last", *, seed=None: None, "load_policy takes checkpoint='best'"),
        (lambda run, *, checkpoint="best", seed=None: None, "load_policy takes checkpoint in place 2"),
        (lambda run, checkpoint="best", *, seed=None, device: None, "load_policy requires run\n"),
    ],
)
def test_a_change_that_would_break_a_caller_is_found(monkeypatch, changed, lost):
    monkeypatch.setitem(vars(greenroom), "load_policy", changed)
    found = interface.differences(interface.recorded("python"), interface.present("python"))
    assert lost in (found + "\n").partition("These are new")[0]


def test_a_harmless_addition_only_asks_to_be_recorded(monkeypatch):
    monkeypatch.setitem(
        vars(greenroom), "load_policy", lambda run, checkpoint="best", *, seed=None, fast=False: None
    )
    found = interface.differences(interface.recorded("python"), interface.present("python"))
    assert found.startswith("These are new")
    assert found.endswith("python tests/interface.py\n  python load_policy takes fast=False")
