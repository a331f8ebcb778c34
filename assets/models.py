"""These assets train a recognizer on the recitation dataset and score it, if the config asks."""

import dagster as dg

from tahqiq.core.errors import StaleError
from tahqiq.pipeline.models import EVALUATION_VERSION, MODEL_VERSION, ModelTarget
from tahqiq.pipeline.project import Project
from tahqiq.training.error_plot import draw_error_rates
from tahqiq.training.evaluation import Scores, all_scores, evaluate, scores_of

from . import metadata
from .manifests import MANIFESTS
from .stages import GPU, ON_CPU, QUEUE_TAG
from .steps import project_asset

GROUP = "recognizer"
TRAINING = "training"
"""This pool lets one run at a time train or score, while others listen and publish."""

_OFF = {"model": "The config has no section `model`. Add `model: {steps: 3000}` to train one."}
_NO_TEST = "Test is empty. To hold out reciters, name them in `split.test_reciters`."


@project_asset(
    deps=[MANIFESTS],
    description="A small CTC recognizer for sherpa-onnx, trained on one version of the dataset.",
    group_name=GROUP,
    kinds={"pytorch"},
    code_version=str(MODEL_VERSION),
    pool=TRAINING,
    op_tags={QUEUE_TAG: GPU},
)
def model(project: Project) -> metadata.Metadata:
    if (target := ModelTarget.of(project)) is None:
        return _OFF
    if not target.model.is_current():
        from tahqiq.training.recognizer import make_model  # It needs torch.

        make_model(target)
    card = target.dataset.card
    return {
        "folder": dg.MetadataValue.path(target.folder),
        "dataset version": card.version,
        "hours in train": card.hours["train"],
        "steps": target.settings.steps,
    }


@project_asset(
    deps=[model],
    description="The recognizer's word and letter error on the test split, run by sherpa-onnx.",
    group_name=GROUP,
    kinds={"onnx"},
    code_version=str(EVALUATION_VERSION),
    pool=TRAINING,
    op_tags=ON_CPU,
)
def evaluation(project: Project) -> metadata.Metadata:
    if (target := ModelTarget.of(project)) is None:
        return _OFF
    if not target.model.is_current():
        raise StaleError("The recognizer", "model")
    if not target.evaluation.is_current():
        evaluate(target)
    if not (scores := scores_of(target)):
        return {"test": _NO_TEST}
    plot = metadata.picture(draw_error_rates(all_scores(target)))
    return _of_scores(scores) | {"across versions": plot}


def _of_scores(scores: Scores) -> metadata.Metadata:
    def rates(of: Scores) -> dict[str, float]:
        return {f"{r.upper()} %": round(100 * of[r], 2) for r in ("wer", "cer", "der") if r in of}

    reciters = sorted(scores["by_reciter"], key=lambda each: -each["cer"])
    shown: metadata.Metadata = {
        **rates(scores),
        "dataset version": scores["version"],
        "clips": scores["clips"],
        "% of the text that is also in train": round(100 * scores["share_in_train"], 1),
        "by reciter": metadata.table(
            [{"reciter": r["reciter"], "clips": r["clips"], **rates(r)} for r in reciters]
        ),
    }
    if worst := scores["worst"]:
        shown["worst clips"] = metadata.table(
            [{"id": c["id"], "label": c["text"], "heard": c["hypothesis"]} for c in worst]
        )
    return shown
