"""Values whose shape or label alone gives their type. All are incidental, unless a date is the point of a text."""

from dedupe_lab.text import lexicon

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_WEEKDAY = r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b"
_SHORT_WEEKDAY = r"(?:Mon|Tues?|Wed|Thu(?:rs?)?|Fri|Sat|Sun)\b\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?\b"
_ZONE = r"(?:Z\b|\ ?[+-]\d\d:?\d\d\b|\ (?:UTC|GMT|[A-Z]{1,2}[SDE]T)\b)"
_CLOCK = rf"\d{{1,2}}:\d\d(?::\d\d(?:[.,:]\d{{1,9}})?)?(?!\d)(?:\ ?[AaPp][Mm]\b)?{_ZONE}{{0,2}}"
_HOST = r"[A-Za-z0-9][\w-]{0,62}(?:\.[\w-]{1,62}){0,6}\.[A-Za-z]{2,12}\b"
_NO_NAME = "|".join(sorted(lexicon.FUNCTION_WORDS | lexicon.NEGATIONS))
# Kubernetes draws its suffixes from these characters, so that they spell no word. Some abbreviations do fit them.
_SUFFIX = r"[bcdfghjklmnpqrstvwxz2456789]"

SHAPES = {
    "time": rf"""
        \d{{4}}[-/.]\d\d[-/.]\d\d(?:[T _-]\d\d[:.]\d\d(?:[:.]\d\d(?:[.,]\d{{1,9}})?)?{_ZONE}{{0,2}})?(?!\d)
      | \d{{1,2}}(?:/\d{{1,2}}/\d{{2,4}}|\.\d\d\.(?:19|20)\d\d|[/-]{_MONTH}[/-]\d{{2,4}})\b(?:[: ]{_CLOCK})?
      | (?:(?:{_WEEKDAY}|{_SHORT_WEEKDAY}),?\ )?(?:(?:the\ )?{_DAY}\ (?:of\ )?{_MONTH}|{_MONTH}\.?\ {_DAY})
        (?:,?\ \d{{4}}\b)?(?:,?\ (?:at\ )?{_CLOCK}(?:\ \d{{4}}\b)?)?
      | [IWEF]\d{{4}}\ {_CLOCK}
      | {_WEEKDAY}(?:\ (?:morning|afternoon|evening|night))?
      | (?<![:.]){_CLOCK}(?!:?\w) | \d{{1,2}}\ ?[AaPp][Mm]\b""",
    "email address": r"(?<![.+-])[\w.+-]{1,64}@[A-Za-z][\w-]{0,62}(?:\.[A-Za-z][\w-]{0,62}){1,5}",
    "address": r"""
        \[[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7}\](?=:\d)
      | (?<!\d\.)\d{1,3}(?:\.\d{1,3}){3}\b(?!\.\d)
      | [0-9a-fA-F]{2}(?:[:-][0-9a-fA-F]{2}){5,40}\b
      | [0-9a-fA-F]{1,4}(?::[0-9a-fA-F]{1,4}){7}\b
      | (?=[a-fA-F]{0,3}\d)[0-9a-fA-F]{4}(?::[0-9a-fA-F]{1,4}){0,6}::(?:[0-9a-fA-F]{1,4}:){0,6}[0-9a-fA-F]{1,4}\b""",
    # The other end of a connection, and the machine in a syslog header. A host that cannot be reached is neither.
    "host": rf"""
        (?:(?<=rhost=)|(?<=connection\ from\ )|(?<=connect\ from\ )|(?<=client[ =])){_HOST}
      | {_HOST}(?=\ ?\[\d{{1,3}}\.\d)
      | (?<=\d\d:\d\d:\d\d\ )[A-Za-z][\w.-]{{0,62}}(?=\ [\w/.()-]{{1,60}}(?:\[\d{{1,7}}\])?:\ )(?<![A-Z]{{4}})""",
    "line number": r"(?<=\#)L\d{1,6}(?:-L\d{1,6})?\b",
    "id": rf"""
        [A-Z]{{1,3}}\d{{1,3}}(?:[-:][A-Z][A-Z0-9]{{0,3}}){{2,8}}\b
      | [0-9a-fA-F]{{8}}(?:[-_][0-9a-fA-F]{{4}}){{3}}[-_][0-9a-fA-F]{{12}}(?![A-Za-z0-9])
      | (?<=[a-z0-9]-)(?:(?:[0-9a-f]{{8,10}}|{_SUFFIX}{{8,10}})-[a-z0-9]{{5}}|{_SUFFIX}{{5}}(?<!sql|tps|tml|ssl|tls))
        (?![A-Za-z0-9-])
      | (?=[A-Za-z0-9+/]{{0,60}}\d)(?=[a-z0-9+/]{{0,9}}[A-Z])(?<=:)[A-Za-z0-9+/]{{40,400}}(?![\w.])={{0,2}}""",
    "user": rf"""
        (?:(?<=[Uu]ser=)|(?<=[Uu]sername=)|(?<=[Uu]ser\ ["'])|(?<=[Uu]ser=["'])|(?<="user":")|(?<="user":\ "))
        (?!null\b|None\b|undefined\b)[\w.-]{{1,64}}
      | (?<=[Uu]ser\ )[a-z]{{1,30}}[._\d][\w.]{{0,30}}\w
      | (?:(?<=for\ user\ )|(?<=of\ user\ )|(?<=nvalid\ user\ )|(?<=llegal\ user\ )|(?<=ating\ user\ ))
        (?!(?:{_NO_NAME})\b)[\w-]{{1,32}}(?![\w-]|\ (?!(?:{_NO_NAME})\b)[a-z])
      | (?<=[Uu]ser\ )[\w.-]{{1,32}}(?=\ from\ [\w-]+\.\w|\ \d{{1,3}}\.\d{{1,3}}\.\d)
      | [\w.-]{{1,32}}@[\w.-]{{1,62}}(?=:[~/])
      | (?<=\ for\ )[\w.-]{{1,32}}(?=\ from\ \d{{1,3}}\.\d{{1,3}}\.\d)""",
    "home folder": r"""
        (?<![/.])(?:/(?:home|Users)/[\w.-]{1,64}|/root(?=/)|~(?=/))
      | (?<=/Users/)[\w.-]{1,64}
      | [A-Za-z]:[\\/]{1,2}Users[\\/]{1,2}[\w.~-]{1,64}(?:\ [\w.-]{1,30}(?=\\))?""",
    "temporary path": r"""
        (?<![/.])(?:/private)?/var/folders/[\w+-]{2}/[\w+-]{1,60}
      | (?:(?<=/tmp/)|(?<=[/\\]Temp[/\\])|(?<=/T/))
        (?:\.?tmp[\w.]{4,60}|[\w.-]{1,80}(?=[/\\])|[\w-]{1,60}[._-](?=[a-z]{0,20}[A-Z\d])[A-Za-z0-9]{6,20}\b)""",
}
# Any other host name. It is incidental in a program's report of its ordinary work, and may be the cause of a fault.
DOMAIN = (
    r"(?<![.-])(?:[a-z0-9][a-z0-9-]{0,62}\.){1,6}"
    r"(?:com|net|org|edu|gov|io|internal|local|(?:com?|ac|edu)\.[a-z]{2})(?![\w-]|\.\w)"
)
