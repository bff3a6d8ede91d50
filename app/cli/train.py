"""`rainfront train`."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from app.cli.candidates import enter
from app.cli.console import progress, tell
from app.cli.inputs import Setup, check_step
from app.cli.options import ConfigOption, DomainOption, StepOption
from app.cli.paths import expand_inputs
from rainfront.errors import InputError, RainfrontError

if TYPE_CHECKING:
    from models.card import Card
    from models.runtime.network import NetworkForecaster
    from models.training.inputs import Recorder
    from models.training.recordings import Recording


def _option(panel: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel)


def train(
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    inputs: Annotated[
        list[str] | None,
        typer.Argument(metavar="INPUT...", help="Radar or gauge files, folders or globs."),
    ] = None,
    arch: Annotated[str | None, typer.Option(help="A network of `rainfront models`.")] = None,
    start: Annotated[
        str | None, typer.Option("--from", help="Fine-tune this shipped model or model folder.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the checkpoint in --out.")
    ] = False,
    config: ConfigOption = None,
    domain: DomainOption = None,
    step: StepOption = None,
    resolution: Annotated[
        list[str] | None,
        _option("Data", "A cell size such as 0.05deg, 2km or own; may be repeated."),
    ] = None,
    service: Annotated[
        bool, _option("Data", "Train on the service's frames of --domain.", "--service")
    ] = False,
    data_dir: Annotated[Path | None, _option("Data", "Where the service keeps its data.")] = None,
    candidate: Annotated[
        bool, _option("Data", "Then let it run in that service's shadow.", "--candidate")
    ] = False,
    validation: Annotated[
        list[str] | None, _option("Data", "Held-out input. Default: the last fifth of the rain.")
    ] = None,
    tip: Annotated[
        list[float] | None,
        _option("Data", "Turn radar into buckets of so many mm; may be repeated."),
    ] = None,
    more_buckets: Annotated[
        bool, _option("Data", "With --tip: heavier rain and finer cells too.", "--more-buckets")
    ] = False,
    selection: Annotated[
        Literal["hea-p", "pre-p"], _option("Data", "Rain in the wet months, or all times.")
    ] = "hea-p",
    wet_months: Annotated[str, _option("Data", "For hea-p, such as 5-9 or 11-3.")] = "1-12",
    cache: Annotated[
        Path | None, _option("Data", "A folder that keeps frames between runs.")
    ] = None,
    channel: Annotated[
        list[str] | None,
        _option("Data", "A further input: clock, or a gridded variable; may be repeated."),
    ] = None,
    layers: Annotated[int | None, _option("Network", "Default: 4.")] = None,
    channels: Annotated[int | None, _option("Network", "Default: 24.")] = None,
    patch: Annotated[int | None, _option("Network", "Cells along a pixel. Default: 4.")] = None,
    cell_km: Annotated[float | None, _option("Network", "Merge finer cells to this size.")] = None,
    plain: Annotated[
        bool | None, _option("Network", "Forecast frames, not a correction to flow.", "--plain")
    ] = None,
    normalise: Annotated[
        Literal["log", "max", "none"] | None, _option("Network", "Of the rates. Default: log.")
    ] = None,
    loss: Annotated[
        Literal["threat", "weighted", "mse", "rmse"],
        _option("Training", "Of a recurrent network."),
    ] = "threat",
    steps: Annotated[int, _option("Training", "Batches to train on.")] = 2000,
    minutes: Annotated[float | None, _option("Training", "End by then, if that is sooner.")] = None,
    patience: Annotated[int, _option("Training", "Stop after so many checks without gain.")] = 8,
    batch: Annotated[int, _option("Training", "Crops in a batch.")] = 16,
    crop: Annotated[int, _option("Training", "Cells along a crop.")] = 32,
    gain: Annotated[float, _option("Training", "Scale the rain by up to this factor.")] = 1.35,
    learning_rate: Annotated[float, _option("Training", "At its peak.")] = 2e-3,
    sampling: Annotated[
        float, _option("Training", "Share of the run with scheduled sampling.")
    ] = 0,
    calibrate_on_training: Annotated[
        bool, _option("Training", "If validation has few heavy storms.", "--calibrate-on-training")
    ] = False,
    seed: Annotated[int, _option("Training", "For the first weights and the batches.")] = 0,
) -> None:
    """Train a network, and write a folder that works as a --model."""
    if not (find_spec("torch") and find_spec("onnx")):
        raise RainfrontError("training needs PyTorch: in a clone, pip install '.[train]'")
    from pydantic import ValidationError

    from models.architectures import OWN
    from models.training.inputs import Recorder
    from models.training.settings import Budget, Recipe, make_design, parse_months
    from rainfront.archive.grid_fitting import parse_resolution

    if service == bool(inputs):
        raise InputError("give either INPUT files or --service")
    if service and (resolution or step or tip):
        raise InputError("--service takes the frames as they are: no --resolution, --step or --tip")
    if candidate and not service:
        raise InputError("--candidate needs --service")
    check_step(step)
    _check_out(out, resume)
    network = _given(layers=layers, channels=channels, patch=patch, cell_km=cell_km)
    network |= _given(plain=plain, normalise=normalise)
    if start and (fixed := network.keys() - {"cell_km"}):
        raise InputError(f"--from brings its own network; leave out {_flag(min(fixed))}")
    try:
        design = make_design(arch or (start and OWN), **network)
        budget = Budget(steps=steps, minutes=minutes, patience=patience)
        recipe = Recipe(
            selection=selection,
            wet_months=parse_months(wet_months),
            loss=loss,
            batch=batch,
            crop=crop,
            gain=gain,
            learning_rate=learning_rate,
            sampling=sampling,
            seed=seed,
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{_flag(str(fault['loc'][-1]))}: {fault['msg']}") from None
    candidates = _starting_models(start, arch) if start else []
    if channel and (candidates[0].card.architecture if candidates else arch) != OWN:
        raise InputError(f"--channel is for --arch {OWN}")
    paths, held_out_paths = expand_inputs(inputs or []), expand_inputs(validation or [])
    if service:
        from app.settings import read_settings

        config = read_settings(config=config).config
    named = Setup(config, domain or ("guizhou" if service and not config else None)).named_domain
    cells = [None if each == "own" else parse_resolution(each) for each in resolution or []]

    from models.training.run import Run

    with ExitStack() as closing:
        cache = _made(cache) if cache else Path(closing.enter_context(TemporaryDirectory()))
        recorder = Recorder(cache, tell, progress, named, cells, step, tip or [], more_buckets)
        recordings = [_of_service(recorder, data_dir)] if service else recorder.of_files(paths)
        held_out = recorder.of_files(held_out_paths) if validation else []
        command = shlex.join(["rainfront", *(word for word in sys.argv[1:] if word != "--resume")])
        origin = _starting_model(candidates, recordings[0], cell_km) if start else design
        run = Run(
            origin,
            recipe,
            budget,
            _made(out),
            cache,
            progress,
            command,
            calibrate_on_training,
            channel or [],
        )
        print(_summary(out, run.train(recordings, held_out)))
    if candidate:
        print(enter(out, config, domain, data_dir))


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check_out(out: Path, resume: bool) -> None:
    from models.training.settings import CHECKPOINT_FILE

    if resume and not (out / CHECKPOINT_FILE).is_file():
        raise InputError(f"--out {out}: holds no checkpoint to resume")
    if not resume and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out {out}: is not an empty folder; choose another, or --resume")


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    return folder


def _starting_models(name: str, arch: str | None) -> list["NetworkForecaster"]:
    from models.card import read_card
    from models.catalog import check_model_name, shipped
    from models.runtime.network import NetworkForecaster

    found = [each for each in shipped() if each.name == name]
    check_model_name(name)
    found = found or [NetworkForecaster(name, Path(name), read_card(Path(name)))]
    if arch not in (None, found[0].card.architecture):
        raise InputError(f"--from {name} is a {found[0].card.architecture}; leave out --arch")
    return found


def _starting_model(
    models: Sequence["NetworkForecaster"], data: "Recording", cell_km: float | None
) -> "NetworkForecaster":
    """That for this kind of input, set to merge cells to `cell_km` if given."""
    model = max(models, key=lambda each: data.observed_by in each.card.fit.observed_by)
    view = model.card.view.model_copy(update=_given(cell_km=cell_km))
    return type(model)(model.name, model.folder, model.card.model_copy(update={"view": view}))


def _of_service(recorder: "Recorder", data_dir: Path | None) -> "Recording":
    from app.database import opened_database
    from app.settings import read_settings

    with opened_database(read_settings(data_dir=data_dir)) as database:
        return recorder.of_service(database)


def _summary(out: Path, card: "Card") -> str:
    assert card.validation is not None
    network, flow = card.validation.network, card.validation.optical_flow
    return (
        f"{out}: {card.architecture} for {card.fit}, after {card.training['steps']:,} steps\n"
        f"mean ETS on {card.validation.cases:,} validation cases: {network['mean_ets']}, "
        f"and {flow['mean_ets']} for optical flow"
    )
