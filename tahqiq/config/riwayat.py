"""Reads a riwaya's name wherever the config takes one."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.quran.mushaf import PACKAGED
from tahqiq.quran.riwaya_names import riwaya_called


def _in_our_spelling(name: object) -> object:
    return str(riwaya_called(name) or name) if isinstance(name, str) else name


def _not_packaged(riwaya: Riwaya) -> Riwaya:
    if riwaya in PACKAGED:
        raise ValueError(f"the text of {riwaya.title()} comes with Tahqiq: remove this line")
    return riwaya


RiwayaName = Annotated[Riwaya, BeforeValidator(_in_our_spelling)]
NumberingName = Annotated[Numbering, BeforeValidator(_in_our_spelling)]
UnpackagedRiwaya = Annotated[RiwayaName, AfterValidator(_not_packaged)]
