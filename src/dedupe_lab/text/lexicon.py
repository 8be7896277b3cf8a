"""General English for fault reports and tests: function words, units, synonyms and opposites.

Nothing here names a product or a project. A word that is missing costs recall, not precision: an unknown
substitution is treated as a difference.
"""

ARTICLES = frozenset("a an the its their his her our your my this that these those some any each every one s".split())
PREPOSITIONS = frozenset(
    "about across against along among around as at between by for from in into of on onto per through to toward "
    "towards upon via with within".split()
)
CLAUSE_OPENERS = frozenset(
    "after although and because before but despite during if once or since so then though unless until when whenever "
    "where whereas whether which while who whose yet".split()
)
OTHER_FUNCTION_WORDS = frozenset(
    "again all already also am are be been being both can could did do does even ever had has have having he here him "
    "how i is it itself just may me might must only own shall she should simply still such than them there they us "
    "very was we were what why will would you please".split()
)
FUNCTION_WORDS = ARTICLES | PREPOSITIONS | CLAUSE_OPENERS | OTHER_FUNCTION_WORDS

# Function words that are each other's opposites.
CONTRASTS = (("before", "after"), ("some", "all"), ("some", "every"), ("only", "all"))
DIRECTIONS = frozenset("to from into for by".split())

# Words that negate what follows them, in English and the commonest other Gherkin languages.
NEGATIONS = frozenset(
    "not no never without neither nor none non nothing nobody pas jamais aucun aucune sans nicht kein keine keinen "
    "ohne nunca sin não sem niet geen nie inte ikke не нет без".split()
)
# Words that carry a negation inside them, so that "could not search" and "the search failed" agree.
NEGATIVE_WORDS = (
    "fail reject miss lack empty absent omit skip ignore forget stop crash block prevent lose error timeout "
    "unavailable zero invalid disable exhaust break free instead nonexistent wrong outdated invent expire"
)

# Phrases are replaced before words are read.
PHRASES = {
    r"can ?not|can't|unable to|not (?:be |being |been )?able to|fail(?:s|ed|ing)? to|no longer": "not",
    r"rather than|in place of|instead of|as opposed to|in lieu of": "instead",
    r"due to|owing to|because of|on account of|as a result of|caused by|thanks to": "because",
    r"since(?= (?:the|it|its|an?|no) )": "because",
    r"in a row|in succession|back to back|one after another|over and over|again and again|repeatedly": "repeated",
    r"(?:made|makes?|making) up|made-up": "invented",
    r"time[ds]?[ -]out|timing out": "timeout",
    r"(?:go|goes|going|went) (?:over|past|beyond)": "exceed",
    r"(?:run|runs|ran|running) out of|used up": "exhausted",
    r"out[ -]of[ -]date": "outdated",
    r"(?:log|sign)(?:ged|ed|ging|ing|s)?[ -](?:in|on)(?:to)?": "login",
    r"(?:log|sign)(?:ged|ed|ging|ing|s)?[ -](?:out|off)": "logout",
    r"(?:turn|switch)(?:ed|es|s)? on": "enabled",
    r"(?:turn|switch)(?:ed|es|s)? off": "disabled",
    r"(?:look|looks|looked|looking)[ -]up": "lookup",
    r"(?:turn|turns|turned) down": "rejected",
    r"(?:ask|asks|asked|asking) for": "requested",
    r"except(?: for)?|excluding|unless|other than": "not",
    r"prior to": "before",
    r"at least": "minimum",
    r"at most": "maximum",
    r"e-mail": "email",
}

# Nouns whose number says which one, not how many or which version.
NUMBERED = frozenset(
    """account agent app attempt batch block broker build bus case chunk claim client cluster connection container
    core cpu customer db device disk dock door eth executor floor flight gate goroutine gpu gw host id index instance
    invoice issue item job lane machine message node offset order page part partition pid pod port process queue rack
    rank record replica request retry room route row run runner sda seat server session shard slot srv stage step store
    table task tenant terminal thread ticket transaction try turn unit user vm volume ward warehouse web week worker
    zone""".split()
)
# Names of standards and runtimes, whose number is a version or a variant.
VERSIONED = frozenset(
    """aes api base claude cp float gemini gpt http int ipv iso java jdk latin llama md oauth py python rfc sha ssl tls
    tlsv uint utf windows""".split()
)
NUMBER_WORDS = frozenset(
    """two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen
    nineteen twenty thirty forty fifty sixty seventy eighty ninety""".split()
)
CURRENCIES = frozenset("dollar dollars euro euros cent cents pound pounds yen rupee rupees usd eur gbp € £".split())
# How long a thing took and how many bytes it had are circumstances. Money and physical amounts are not.
_UNITS = {
    "duration": "ns us µs ms s m h d sec secs min mins hr hrs nanosecond microsecond millisecond second minute hour "
    "day week month year",
    "size": "b k g kb mb gb tb kib mib gib tib ki mi gi byte kilobyte megabyte gigabyte terabyte",
    "count": "x st nd rd th",
    "amount": "% ° percent degree mg mcg gram kg kilo kilogram lb lbs oz ounce ton tonne ml litre liter gallon cup "
    "teaspoon tablespoon mm cm km metre meter kilometre kilometer mile inch inches ft foot feet mph volt watt "
    "amp hz px",
}
UNITS = {unit: measure for measure, units in _UNITS.items() for unit in units.split()} | dict.fromkeys(
    CURRENCIES, "amount"
)

IRREGULAR = dict(
    pair.split(":")
    for pair in """began:begin begun:begin bought:buy broke:break broken:break brought:bring built:build came:come
    caught:catch children:child chose:choose chosen:choose died:die drew:draw fed:feed fell:fall forgot:forget
    found:find froze:freeze frozen:freeze gave:give given:give gone:go got:get grew:grow held:hold hid:hide hidden:hide
    hung:hang kept:keep knew:know known:know led:lead left:leave lost:lose made:make meant:mean met:meet paid:pay
    people:person ran:run reran:rerun resent:resend rose:rise said:say saw:see seen:see sent:send shown:show sold:sell
    spent:spend spoke:speak stuck:stick taken:take thought:think threw:throw thrown:throw told:tell took:take
    went:go withdrew:withdraw written:write wrote:write""".split()
)

# Words that can replace each other in any report. Related words that name different things or acts, such as "hour" and
# "month" or "stop" and "crash", do not belong here. A word may stand on several lines.
SYNONYMS = """
assistant agent bot chatbot
user customer client
customer shopper buyer
traveler traveller passenger
say tell state claim assert report inform declare mention
give provide offer supply
quote cite state report give
show display present
call invoke use
use rely
treat handle
aim direct
exceed surpass above over past beyond
repeat keep
run execute
choose pick select
throw raise
hit encounter get receive
return respond reply answer give
fail failure error
stop halt terminate end abort
reject refuse decline deny
invent fabricate hallucinate fake fictitious fictional nonexistent
leak expose reveal disclose divulge show
wrong incorrect false erroneous mistaken inaccurate
outdated stale old obsolete
create generate produce make
fetch retrieve get obtain load
save store persist
delete remove erase
drop discard
change modify edit alter amend
start begin launch
finish complete end
check verify validate
ask request want
search lookup query
retry repeat reattempt rerun
repeat consecutive successive
keep continue
endless infinite
increase raise grow rise
decrease lower reduce shrink fall
hang stall freeze stick
miss absent lack omit
blank empty
include contain
add insert append
send submit transmit
recommend suggest advise propose
insult abuse demean belittle
mock ridicule taunt
try attempt
need require
allow permit let
error exception fault
problem issue fault bug
picture photo image photograph
buy purchase
price cost
fee charge
booking reservation
parcel package shipment
product item
coupon voucher
document doc
folder directory
database db
repository repo
configuration config setting
certificate cert
application app
information info data detail
success succeed successful
conversation chat
full complete entire whole
large big huge
small tiny little
quick fast rapid
earlier previous prior
another different other
private personal confidential
same identical
correct right proper
several many multiple numerous
see view
click press tap
enter type
colleague coworker
synchronize synchronise sync
"""

# Each word on the left is the opposite of each word on the right. Only "un" and "non" negate whatever follows them,
# so pairs with other prefixes are listed: "import" is not the opposite of "port".
OPPOSITES = """
add insert attach include create / remove delete detach exclude drop omit
accept approve allow grant permit confirm / reject deny refuse decline block forbid revoke
success succeed successful pass / fail failure unsuccessful
increase raise grow rise / decrease lower reduce shrink fall
enable activate / disable deactivate
open / close shut
start begin resume / stop end finish pause
show visible display / hide invisible
large big long high heavy / small short low light
more greater above over maximum max most / less fewer below under minimum min least
before early / after late
first / last
new newest latest / old oldest
fast quick / slow
true yes / false no
on / off
up / down
present exist available / absent miss
full / empty
public / private
internal / external
inbound incoming / outbound outgoing
input / output
import / export
upload / download
read / write
send sender / receive recipient receiver
buy buyer / sell seller
credit deposit / debit withdraw withdrawal
login / logout
ascend / descend
encrypt / decrypt
encode / decode
online / offline
local / remote
primary / secondary replica
require mandatory / optional
positive / negative
valid correct right / invalid wrong
many / few
cheap / expensive
arrive arrival / depart departure
push / pull
upgrade / downgrade
always / never
manual / automatic
inside / outside
past / future
win / lose
hot / cold
connect / disconnect
allow / disallow
appear / disappear
agree / disagree
like / dislike
match / mismatch
correct / incorrect
complete / incomplete
active / inactive
compatible / incompatible
consistent / inconsistent
eligible / ineligible
secure / insecure
sufficient / insufficient
accessible / inaccessible
direct / indirect
possible / impossible
mutable / immutable
legal / illegal
regular / irregular
relevant / irrelevant
compress / decompress
serialize / deserialize
select / deselect
register / deregister
resume / suspend
"""
