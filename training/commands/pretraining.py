"""Puts a β-VAE's run before a job whose settings ask for one."""

import glob
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from serving.common.errors import UserError
from training.commands.job import Job, deferred
from training.commands.request import Request, run_name
from training.data.unlabelled import Unlabelled
from training.runs.config import RunConfig
from training.runs.run_folder import RunFolder
from training.settings import EncoderSettings

_BATCH_SIZE = 64


def pretrained(
    job: Job,
    request: Request,
    encoder: str,
    open_pictures: Callable[[], Unlabelled],
    shared: Path | None,
) -> Job:
    """Returns `job` with its pre-training, if it has any.

    Args:
        job: The run whose encoder is to start from the VAE's.
        request: What was asked of its command.
        encoder: Names the encoder's design. Jobs that agree in it can share a VAE.
        open_pictures: Opens what the VAE learns from.
        shared: A folder in which VAEs are kept by name, and not each inside its run.
    """
    config, own = job.config, job.config.settings
    assert isinstance(own, EncoderSettings)
    if not own.pretrain_steps or config.init:
        if request.pretraining or request.pretrain_data:
            raise UserError(
                "--pretraining and --pretrain-data are for a run that starts from a β-VAE; "
                "--set pretrain_steps=N, and leave out --init"
            )
        return job
    pictures = open_pictures()
    seed = config.seed if own.pretrain_seed is None else own.pretrain_seed
    replicas = config.replicas or 1
    settings = EncoderSettings(
        learning_rate=1e-3 if config.size == "paper" else 3e-3,
        clip_norm=100.0,
        precision=own.precision,
        lesson_steps=1000,
        validation_size=min(own.validation_size, 512),
        test_size=min(own.test_size, 512),
        latents=own.latents,
        beta=own.beta,
        # Stored, so that no run lengthens a VAE that others have started from.
        pretrain_steps=own.pretrain_steps,
    )
    vae = replace(
        config,
        model=f"vae-{encoder}",
        data=pictures.description,
        supervision="none",
        curriculum="uniform",
        batch_size=math.ceil(_BATCH_SIZE / replicas) * replicas,
        seed=seed,
        steps=own.pretrain_steps,
        minutes=None,
        settings=settings,
    )
    usual = _shared_place(vae, shared) if shared else job.folder.pretraining
    place = request.pretraining or usual
    if place.resolve() == job.folder.path.resolve():
        raise UserError(f"{place}: is the run's own folder; give --pretraining another")

    coarse = config.size == "compact"
    arguments = (pictures, lambda: job.make_task().build_model(), settings, coarse)
    first = Job(vae, RunFolder(place), deferred("training.tasks.vae:VaeTask", *arguments))
    data = {**config.data, "pretrain_fingerprint": pictures.description["fingerprint"]}
    return replace(
        job, config=replace(config, data=data, pretraining=str(place)), pretraining=first
    )


def _shared_place(vae: RunConfig, shared: Path) -> Path:
    """Returns the folder that holds this β-VAE already, or else a new one."""
    parts = [vae.task, vae.model, vae.size]
    stem = glob.escape(run_name(parts, vae.seed, {}))
    for file in sorted(shared.glob(f"{stem}-*/config.json")):
        if not vae.conflicts(RunFolder(file.parent).read_config()):
            return file.parent
    rare = {"data": vae.data["fingerprint"], **asdict(vae.settings)}
    return shared / run_name(parts, vae.seed, rare)
