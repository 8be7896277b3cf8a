"""Finds the judge that the settings or a policy name."""

from functools import cache, partial

from dedupe_lab.core.errors import InputError, ServiceUnavailable
from dedupe_lab.core.messages import option
from dedupe_lab.core.settings import Settings
from dedupe_lab.matching.opinions import Ask, Consultant, OpinionBook
from dedupe_lab.workflows.judges.cache import CachedOpinions
from dedupe_lab.workflows.judges.functions import ask_function, load_judge

_LLM = "llm:"


def judge_name(settings: Settings) -> str | None:
    """What a policy calls the judge of the settings."""
    given = (settings.judge or "none").strip()
    if given.lower() == "none":
        return None
    if given.lower() != "llm":
        return load_judge(given)
    if not (settings.judge_url and settings.judge_model):
        raise InputError(
            f"the judge llm needs a service and a model: give {option('judge_url')} and {option('judge_model')}, or "
            "set DEDUPE_LAB_JUDGE_URL and DEDUPE_LAB_JUDGE_MODEL"
        )
    return _LLM + settings.judge_model


def open_consultant(name: str, settings: Settings, stored: OpinionBook | None) -> Consultant:
    """A function's code can change under its name, so only a store, which records a policy, keeps its answers."""
    books = [stored] if stored else []
    if name.startswith(_LLM) and settings.judge_url:
        books.append(CachedOpinions(settings.cache_dir, settings.judge_url))
    return Consultant(name, cache(partial(_open, name, settings)), settings.judge_budget, settings.judge_workers, books)


def _open(name: str, settings: Settings) -> Ask:
    if name.startswith(_LLM) and settings.judge_url:
        from dedupe_lab.workflows.judges.llm import ChatJudge

        return ChatJudge(settings.judge_url, name.removeprefix(_LLM), settings.service_timeout)
    # Stores and policy files are passed around, so a name in one is never enough to run code.
    if judge_name(settings) == name:
        return partial(ask_function, name)
    how = option("judge_url") if name.startswith(_LLM) else f"{option('judge', name.partition('@')[0])} to let it run"
    raise ServiceUnavailable(
        f"the policy asks the judge {name}: give {how}, or go on without it with {option('judge', 'none')}"
    )
