"""The envs of sumo-rl, which control SUMO's traffic signals: any name that begins with `sumo_rl:`."""

import contextlib
import functools
import gzip
import importlib
import importlib.util
import os
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from greenroom_core.base.errors import UsageError
from greenroom_core.base.installed import how_to_add
from greenroom_core.envs import arguments
from greenroom_core.envs.adapters.adapter import Adapter, Builder
from greenroom_core.envs.arguments import Position
from greenroom_core.envs.rendering import PICTURES
from greenroom_core.protocol.messages import EnvRecipe
from greenroom_core.settings.presets import SUMO_PREFIX
from greenroom_core.user_code import env_warnings, importing

_FILES = ("net_file", "route_file")
_CODE = ("reward_fn", "observation_class")
_LEAST_SECONDS = 60  # Of an episode, before its empty roads mean something.
_GZIP = b"\x1f\x8b"


class SumoAdapter(Adapter):
    def find(self, recipe: EnvRecipe, folders: Sequence[str]) -> Builder | None:
        return _SumoBuilder(recipe.name, folders) if recipe.name.startswith(SUMO_PREFIX) else None


def import_sumo_rl() -> ModuleType:
    """With libsumo, which runs SUMO inside this process. Without it, with the SUMO that SUMO_HOME names."""
    has_libsumo = importlib.util.find_spec("libsumo")
    if not (importlib.util.find_spec("sumo_rl") and (has_libsumo or "SUMO_HOME" in os.environ)):
        raise UsageError(
            f"SUMO needs sumo-rl and libsumo. Install Greenroom's extra `sumo`: {how_to_add('sumo')}"
        )
    if has_libsumo:
        _load_libsumo()
    utils: Any = importlib.import_module("pettingzoo.utils")
    if not callable(utils.agent_selector):  # PettingZoo has renamed the class that sumo-rl imports.
        utils.agent_selector = utils.AgentSelector
    return importlib.import_module("sumo_rl")


def _load_libsumo() -> None:
    os.environ["LIBSUMO_AS_TRACI"] = "quiet"
    with warnings.catch_warnings():
        # If libsumo does not load, traci only warns, and goes on to look for a program that is not there.
        warnings.filterwarnings("error", "Could not import libsumo")
        try:
            importlib.import_module("traci")  # It loads libsumo, which sets SUMO_HOME.
        except UserWarning as warning:
            raise UsageError(
                f"libsumo cannot be loaded: {warning.__context__}. On Debian or Ubuntu it needs: apt-get "
                "install libgl1 libxrender1 libxext6 libatomic1"
            ) from None


class _SumoBuilder(Builder):
    def __init__(self, name: str, folders: Sequence[str]) -> None:
        self._name, self._folders, self._sumo_rl = name, folders, import_sumo_rl()
        self._what = name.removeprefix(SUMO_PREFIX)
        if self._what in ("sumo-rl-v0", "SumoEnvironment"):  # With more agents, it keeps to no standard.
            self._what, self._implied = "SumoEnvironment", {"single_agent": True}
        else:
            self._implied = {}
        if not (factory := importing.find(self._sumo_rl, self._what)):
            raise importing.missing(self._sumo_rl, "sumo_rl", self._what)
        self._factory: Callable[..., Any] = factory

    def takes_pictures_mode(self) -> bool:
        return True

    def check(self, args: dict[str, Any]) -> None:
        self._fit(args)

    def build(self, args: dict[str, Any], position: Position) -> object:
        args = self._fit(args)
        # sumo-rl's own pictures are screenshots of SUMO's window, which need an X server.
        drawn = args.get("render_mode") == PICTURES and args.pop("render_mode")
        if args.get("fixed_ts"):
            _count_fixed_phases_alike(self._sumo_rl.TrafficSignal)
        with warnings.catch_warnings(), _loading("the network"):
            warnings.filterwarnings("ignore", ".*does not have a `render_mode` defined")
            env = self._factory(**args)
        simulation = env if self._implied else env.unwrapped.env
        simulation.reset = _with_new_seeds(_minding_traffic(simulation))
        if drawn:
            from greenroom_core.envs.adapters.sumo_picture import StreetMap

            env.render_mode, env.render = PICTURES, StreetMap(lambda: simulation.sumo).draw
        return env

    def _fit(self, given: dict[str, Any]) -> dict[str, Any]:
        args = self._implied | given
        ready_made = self._factory.__module__.endswith("resco_envs")
        # Those networks would put their own values in place of the user's, and say nothing.
        if ready_made and (fixed := [key for key in (*_FILES, "begin_time", "num_seconds") if key in args]):
            raise UsageError(
                f"{self._name} sets {fixed[0]} itself. For shorter episodes, set max_episode_steps. For "
                f"other files or times, use {SUMO_PREFIX}parallel_env."
            )
        if bool(args.get("single_agent")) != bool(self._implied):
            raise UsageError(
                f"Leave env_args.single_agent out. {SUMO_PREFIX}sumo-rl-v0 controls one signal, and "
                f"{SUMO_PREFIX}parallel_env controls all."
            )
        known = dict.fromkeys(_FILES * ready_made)
        arguments.fit(self._name, self._sumo_rl.SumoEnvironment, known | args, Position())
        for key in args.keys() & _FILES:  # SUMO takes several, with commas between them.
            files = (importing.find_file(name, self._folders) for name in str(args[key]).split(","))
            args[key] = ",".join(map(str, files))
        if "net_file" in args and not any(map(_has_signals, str(args["net_file"]).split(","))):
            raise UsageError(
                f"{args['net_file']} has no traffic signals to control. net_file must be a SUMO network with "
                "at least one <tlLogic>."
            )
        for key in _CODE:
            if isinstance(name := args.get(key), str) and (":" in name or key != "reward_fn"):
                args[key] = importing.load_callable(name, self._folders)
        rewards = self._sumo_rl.TrafficSignal.reward_fns
        if isinstance(name := args.get("reward_fn"), str) and name not in rewards:
            raise UsageError(
                f"sumo-rl has no reward_fn {name!r}. It has {', '.join(rewards)}. Name your own as "
                "file.py:function."
            )
        return args


def _has_signals(net_file: str) -> bool:
    """sumo-rl divides by their number."""
    with Path(net_file).open("rb") as file:
        return any(b"<tlLogic" in line for line in (gzip.open(file) if file.peek(2)[:2] == _GZIP else file))


def _minding_traffic(simulation: Any) -> Callable[..., Any]:
    """Its reset. Empty roads would otherwise give a perfect score."""
    reset = simulation.reset

    def checked(**options: Any) -> Any:
        if simulation.sumo and (now := simulation.sim_step) >= simulation.begin_time + _LEAST_SECONDS:
            inserted = simulation.sumo.simulation.getParameter("", "stats.vehicles.inserted")
            if not int(inserted):
                env_warnings.warn(
                    f"{env_warnings.SERIOUS}empty roads",
                    f"No vehicle entered the network from {simulation.begin_time:g} s to {now:g} s. Set "
                    "env_args.begin_time to when the trips in route_file depart.",
                )
        return reset(**options)

    return checked


def _with_new_seeds(reset: Callable[..., Any]) -> Callable[..., Any]:
    """Without a seed, sumo-rl uses the last one again, so training would meet only one episode's traffic."""
    seeds = random.Random()

    def seeded(seed: int | None = None, options: Any = None) -> Any:
        if seed is not None:
            seeds.seed(seed)
        with _loading("the routes, or an option in additional_sumo_cmd"):
            return reset(seed=seeds.getrandbits(31) if seed is None else seed % 2**31, options=options)

    return seeded


@contextlib.contextmanager
def _loading(what: str) -> Iterator[None]:
    traci: Any = importlib.import_module("traci")
    try:
        yield
    except (traci.TraCIException, traci.FatalTraCIError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        reason = "its reason is above" if reason == "Process Error" else reason
        raise UsageError(f"SUMO could not load {what}: {reason}.") from None


@functools.cache
def _count_fixed_phases_alike(signal_class: Any) -> None:
    """sumo-rl takes half of a fixed plan's phases for green, which can give other spaces than a policy's."""
    build_phases = signal_class._build_phases

    def counted(signal: Any) -> None:
        build_phases(signal)
        if signal.env.fixed_ts:
            states = (
                each.state for each in signal.sumo.trafficlight.getAllProgramLogics(signal.id)[0].phases
            )
            signal.num_green_phases = sum("y" not in state and bool(state.strip("rs")) for state in states)

    signal_class._build_phases = counted
