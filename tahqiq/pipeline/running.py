"""Runs one stage of one partition, and stores its table or its failure."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tahqiq.core.errors import (
    BadInputError,
    ConfigError,
    StaleError,
    TahqiqError,
    describe,
    may_pass,
)
from tahqiq.core.items import Item
from tahqiq.core.parallel import one_blas_thread
from tahqiq.pipeline.cache_use import save_cache_use
from tahqiq.pipeline.chains import VERIFIED
from tahqiq.pipeline.receipts import Receipt
from tahqiq.pipeline.stage_tables import StageTables
from tahqiq.pipeline.states import context_after, input_signature, state_of, with_files
from tahqiq.pipeline.summary import summarize
from tahqiq.stages.stage import Stage, StageContext


def run_stage(
    stages: Sequence[Stage[Any, Any]], name: str, context: StageContext, tables: StageTables
) -> Receipt:
    """Returns the stored receipt if that holds and its table is whole, and else runs the stage."""
    state = state_of(stages, context, tables, before=name)
    if state.next_stage != name:
        if state.next_stage and not state.failed:
            raise StaleError(context.partition.key, state.next_stage)
        raise BadInputError(state.problem)
    done = state.receipts
    stage = stages[len(done)]
    rehash = context.rehash and (name == VERIFIED or stage.files is not None)
    stored = tables.receipt(name, check=True)
    holds = stored and stored.signature == state.signature and not stored.failure
    if stored and holds and not rehash:
        return stored

    context = replace(context_after(done, stages, context, tables), rehash=rehash)
    # Settings are read before the stage runs, so a change meanwhile leaves it stale.
    signature = input_signature(stage, context, done)
    try:
        return _make(stages, done, signature, context, tables)
    except (ConfigError, StaleError):
        raise
    except Exception as error:
        if not (holds and may_pass(error)):
            with suppress(OSError, TahqiqError):  # The store itself may be what failed.
                failed = Receipt(
                    stage=name,
                    signature=with_files(signature, stage, context),
                    failure=describe(error),
                    is_transient=may_pass(error),
                )
                tables.save(failed, stage.record, [])
        raise


def _make(
    stages: Sequence[Stage[Any, Any]],
    done: Sequence[Receipt],
    signature: str,
    context: StageContext,
    tables: StageTables,
) -> Receipt:
    stage, given_record = stages[len(done)], stages[len(done) - 1].record
    given = tables.rows(given_record, done) if done else []
    context = replace(context, store=context.store.counting_cache_use())
    with one_blas_thread():
        result = stage.run(context, list(given))
    has_items = bool(given) and isinstance(given[0], Item)
    if has_items:
        _require_nothing_lost(stage, given, result.rows)
    if entries := context.store.journal.cache_entries:
        save_cache_use(context, tables.location(stage.name), entries)
    receipt = Receipt(
        stage=stage.name,
        signature=with_files(signature, stage, context),
        summary=summarize(result.rows),
        notes=tuple(result.notes),
        uses_cache=bool(entries),
    )
    base = (done[-1], given) if has_items and stage.record is given_record else None
    return tables.save(receipt, stage.record, result.rows, base)


def _require_nothing_lost(
    stage: Stage[Any, Any], given: Sequence[Item], made: Sequence[Item]
) -> None:
    """Requires that each item comes out once, or else as pieces, one of which may keep its id.

    What was given as pieces may be cut anew, or joined. `seconds_add_up` checks those.
    """
    wholes = {item.id: (item.origin or item).id for item in given}
    odd = set(wholes.values()) ^ {wholes.get(item.id, (item.origin or item).id) for item in made}
    before, after = (Counter(item.id for item in items) for items in (given, made))
    odd |= {id_ for id_, count in after.items() if count != before.get(id_, 1)}
    were_cut, are_cut = ({i.origin.id for i in items if i.origin} for items in (given, made))
    odd |= {item.id for item in made if not item.origin} & (are_cut - were_cut)
    if odd:
        raise TahqiqError(
            f"The stage {stage.name} lost or invented {len(odd)} items, such as {min(odd)}. "
            "This is a fault in Tahqiq: please report it."
        )
