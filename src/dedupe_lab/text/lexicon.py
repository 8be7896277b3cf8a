"""General English for fault reports and tests: function words, synonyms and opposites.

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
    r"in a row|in succession|back to back|one after another|over and over|again and again|repeatedly": "repeated",
    r"(?:made|makes?|making) up|made-up": "invented",
    r"time[ds]?[ -]out|timing out": "timeout",
    r"(?:go|goes|going|went) (?:over|past|beyond)": "exceed",
    r"(?:run|runs|ran|running) out of|used up": "exhausted",
    r"out[ -]of[ -]date": "outdated",
    r"(?:put|puts|putting) together": "build",
    r"(?:log|sign)(?:ged|ed|ging|ing|s)?[ -](?:in|on)(?:to)?": "login",
    r"(?:log|sign)(?:ged|ed|ging|ing|s)?[ -](?:out|off)": "logout",
    r"(?:turn|switch)(?:ed|es|s)? on": "enabled",
    r"(?:turn|switch)(?:ed|es|s)? off": "disabled",
    r"(?:look|looks|looked|looking)[ -]up": "lookup",
    r"(?:turn|turns|turned) down": "rejected",
    r"(?:ask|asks|asked|asking) for": "requested",
    r"(?:based|relying|relied|relies) on": "using",
    r"prior to": "before",
    r"at least": "minimum",
    r"at most": "maximum",
    r"e-mail": "email",
}

# Interchangeable in any fault report. The model is given the first, so that word choice does not hide a repeat.
PREFERRED = {
    "assistant": "bot|chatbot|agent",
    "customer": "shopper|buyer|user|travell?er|passenger",
    "invented": "fabricate[sd]|made[ -]up|makes up|invents|hallucinate[sd]|fictitious|fictional",
    "exposed": "disclose[sd]|reveal(?:s|ed)|leak(?:s|ed)|exposes",
    "called": "invoke[sd]",
    "rejected": "refuse[sd]|decline[sd]|rejects",
    "instead of": "rather than|in place of",
    "outdated": "stale|out[ -]of[ -]date|obsolete",
}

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

# One sense a line. A word may stand on several lines.
SYNONYMS = """
assistant agent bot chatbot model llm copilot ai
user customer client shopper buyer caller visitor person traveler traveller guest member passenger employee patient
say tell state claim assert report inform declare mention announce answer reply respond insist assure describe indicate
give provide offer supply return present serve deliver report quote cite share show list hand produce send
call invoke use run execute trigger choose pick select apply
throw raise hit encounter get give produce emit return report receive
fail failure crash die abort stop halt terminate break error exit end
reject refuse decline deny block bounce
invent fabricate hallucinate fake fictitious fictional nonexistent bogus imaginary concoct
leak expose reveal disclose divulge show display print share include echo
wrong incorrect false erroneous mistaken inaccurate bad invalid faulty improper
outdated stale old obsolete superseded expire former previous
create generate produce make build write compose draft prepare construct assemble
fetch retrieve get load pull obtain read download
save store persist write record keep log
delete remove erase drop discard wipe purge clear
change modify edit update alter amend adjust revise
start begin launch initiate startup boot open
finish complete end conclude
check verify validate confirm test inspect poll query
ask request want inquire enquire question demand
search lookup query find look seek retrieve
retry repeat reattempt rerun redo loop cycle
repeat consecutive successive straight continuous
keep continue persist remain stay
endless infinite unbounded never-ending perpetual
increase raise grow rise boost
decrease lower reduce drop cut shrink fall
exceed surpass overflow breach over past beyond above
hang stall freeze stick
miss absent lack omit skip blank empty unset
include contain have carry hold
add insert append attach inject include put
send submit post pass forward transmit dispatch route deliver
treat handle interpret read process take parse regard
recommend suggest advise propose
insult abuse offend demean mock ridicule belittle taunt derogatory rude offensive
aim direct target
try attempt
need require must
allow permit let
cause make lead result
answer reply response
error exception fault failure
problem issue fault bug
picture photo image photograph
phone telephone mobile cell
buy purchase order
price cost fare rate fee charge
salary pay wage
booking reservation
parcel package shipment
product item article
coupon voucher promo discount
document doc file
folder directory
database db store
repository repo
configuration config setting
certificate cert
application app
information info data detail
message note text
comment remark statement
success succeed successful
conversation chat session dialogue
service provider api server endpoint backend
tool function
full complete entire whole
large big huge oversize
small tiny little
quick fast rapid
earlier ago previous before prior
another different other unrelated
private personal confidential sensitive
same identical
correct right proper valid
several many multiple numerous
near almost about roughly approximate
see view browse display show
click press tap
enter type fill specify input
colleague coworker
doctor physician
medicine medication drug
second sec
minute min
hour hr
hour day week month morning afternoon evening night
millisecond ms
kilogram kg kilo
pound lb lbs
kilometer kilometre km
synchronize synchronise sync refresh
"""

# Each word on the left is the opposite of each word on the right.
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
"""
