"""Tells from a column's name whether it holds ids, codes, subjects, categories, times or embeddings."""

import re

_ID_WORDS = {"id", "uuid", "index", "key"}
_CODE_WORDS = {
    *("id", "key", "code", "postcode", "barcode", "zip"),
    *("account", "phone", "sku", "isbn", "ean", "upc"),
}
_TIME_WORDS = {
    *("t", "time", "timestamp", "date", "datetime", "step", "epoch", "age"),
    *("year", "season", "quarter", "month", "week", "day", "hour", "minute", "second"),
}
_SUBJECT_WORDS = {
    *("subject", "subj", "patient", "participant", "person", "individual", "respondent", "volunteer"),
    *("user", "customer", "client", "employee", "student", "player", "household", "donor"),
    *("speaker", "author", "writer", "specimen", "recording", "pid", "uid", "userid"),
}
# Without a word such as "id" after them, these often name a category.
_NUMBERED_SUBJECT_WORDS = {
    *("group", "family", "member", "driver", "case", "session", "account", "animal"),
    *("device", "machine", "engine", "vehicle", "sensor", "unit", "site", "school", "hospital"),
}
_ID_SUFFIXES = {"id", "uuid", "identifier", "no", "nr", "nbr", "num", "number"}
_CATEGORY_WORDS = {
    *("region", "country", "state", "province", "county", "city", "town", "district", "area", "zone"),
    *("neighborhood", "neighbourhood", "suburb", "borough", "zip", "zipcode", "postcode", "postal"),
    *("type", "category", "class", "kind", "segment", "brand", "make", "manufacturer", "model", "genre"),
    *("department", "occupation", "industry", "sector", "language", "currency", "species", "variety"),
    *("location", "airport", "carrier", "channel", "color", "colour", "status", "label"),
    *("store", "shop", "branch", "outlet", "product", "item", "sku", "station", "ticker", "merchant"),
}
_MOMENT_WORDS = _TIME_WORDS - {"age", "season", "hour", "minute", "second"} | {"period"}
_TIMESTAMP_WORDS = {"ts", "dt", "at", "unix", "created"}
_FIXED_DATE_WORDS = {"birth", "birthday", "birthdate", "dob", "born", "built", "founded", "expiry"}
_EMBEDDING_WORDS = {"embedding", "embed", "emb", "vector", "vec", "feature"}
_STEP_WORDS = {"step", "stamp", "index", "point"}


def _words(name: str, *, splits_case: bool = True) -> list[str]:
    """Splits "user_id" or "userId" into "user" and "id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name) if splits_case else name
    return re.split(r"[\W_]", spaced.lower())


def is_id(name: str) -> bool:
    """Accepts names such as "id", "user_id" and "row index"."""
    words = _words(name, splits_case=False)  # "priceIndex" is not an id
    return words[-1] in _ID_WORDS or "id" in (words[0], _words(name)[-1])


def is_code(name: str) -> bool:
    """Accepts names such as "zip", "productCode" and "account no"."""
    return _words(re.sub(r"(?i)[ _]?(no|nr|number)$", "", name))[-1] in _CODE_WORDS


def is_subject(name: str) -> bool:
    """Accepts names such as "patient", "subject#", "speakerName" and "device_id", but not "customer_age"."""
    *before, last = [word for one in _words(name) if (word := one.rstrip("0123456789"))] or [""]
    if before and last in _ID_SUFFIXES:
        return before[-1] in _SUBJECT_WORDS | _NUMBERED_SUBJECT_WORDS
    noun = before if last in ("name", "code", "key") else [*before, last]
    return len(noun) == 1 and noun[0] in _SUBJECT_WORDS


def mentions_id(name: str) -> bool:
    """Accepts names such as "tree_id". Unlike `is_id`, it does not take "uv_index" for one."""
    return _has_any(name, {"id", "uuid", "identifier"})


def is_category(name: str) -> bool:
    """Accepts names such as "region", "product_type" and "country_id", and those of times, such as "age"."""
    is_a_time = mentions_time(name) and not mentions_id(name)
    return not is_subject(name) and (is_a_time or _has_any(name, _CATEGORY_WORDS))


def is_moment(name: str) -> bool:
    """Accepts names such as "year" and "order_time", which may say when a row was recorded."""
    return _has_any(name, _MOMENT_WORDS)


def may_name_a_timestamp(name: str) -> bool:
    """Also accepts names such as "ts" and "created_at"."""
    return _has_any(name, _MOMENT_WORDS | _TIMESTAMP_WORDS)


def is_fixed_date(name: str) -> bool:
    """Accepts names such as "date_of_birth", which describe a row's subject and not its time."""
    return _has_any(name, _FIXED_DATE_WORDS)


def _has_any(name: str, words: set[str]) -> bool:
    return not words.isdisjoint(_words(name))


def is_embedding(name: str) -> bool:
    """Accepts names such as "embedding", "text_emb" and "featureVector"."""
    return any(word.removesuffix("s") in _EMBEDDING_WORDS for word in _words(name))


def is_sequence_id(name: str) -> bool:
    """Accepts the names that a long table gives to its column of series."""
    return is_id(name) or name.lower() in ("seq", "sequence", "series")


def mentions_time(name: str) -> bool:
    """Accepts any name with a word of time in it, such as "year" or "wait_time"."""
    return any(word.removesuffix("s") in _TIME_WORDS for word in _words(name))


def is_time_step(name: str) -> bool:
    """Accepts only the names that series give to their steps, such as "t", "frame" and "time_index"."""
    word = re.sub("^time[ _]?(?=.)", "", name.lower())
    return name.lower() in ("t", "time", "frame") or word.removesuffix("s") in _STEP_WORDS
