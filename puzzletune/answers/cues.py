"""The English words by which a submission gives, doubts and takes back an answer."""

import re


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_WRONG = r"wrong|incorrect|rejected|ruled out|refuted|disprove[dn]|mistaken|erroneous|buggy"

LABEL = any_of(
    r"\b(?P<final>(?:final|corrected|revised|correct|actual) (?:\w+ )?)?"
    r"(?:(?P<answer>answer|ans)|result|solution|conclusion|(?<=^)final|(?<=correct )value)\b"
    r"(?: ?\([^()]{0,80}\)| (?:to|for|in) [^:=]{1,60}?(?=:| is\b))?"
    r"(?: ?(?::|=|—|→|-(?= )|(?=≈)|$)| (?:is|was|must be|should be|would be|remains)\b:?)"
)
LINK = any_of(
    r"(?<!that )(?<!which )\b(?:is|are|was|equals|be|it's|gives|yields|get|got|takes|needs?|has"
    r"|have|contains|spells|reads|obtain|found|comes to|requires?|leaves|appears|occurs)\b"
    r"(?: equal to)?:?",
    r":(?= )|\bat(?= \d+:\d)",
)
FILLER = any_of(
    r"^(?:(?:about|approximately|approx\.?|roughly|exactly|precisely|therefore|thus|hence|so|then"
    r"|just|simply|indeed|still|actually|probably|i think|i believe|the word|equal to"
    r"|us|the string"
    r"|(?:rounded )?to \w+ (?:decimal places|decimals|places|significant \w+)"
    r"|an? (?:total )?(?:total|length|sum|value|cost|weight|area|distance|score|probability) of)"
    r",? |=> ?|[≈~=→] ?)+"
)
ARTICLE = any_of(r"^(?:the|an?) (?=\W?\w\w)")
NOTE = any_of(
    r"(?<!\.[a-z])\.(?= )|;|—| (?:--?|#|//) (?=[a-z]{3})",
    r" (?=\((?:[a-z]{2}|[≈~=]|[-\d.,/%]+\)|[\w.,]+ [a-z][a-z.]|[a-z] ?=))",
    r" (?=\[\w+ [a-z][a-z.])",
    r",(?= (?:[a-z]{2}|i\b|[≈~]))",
    r" (?=(?:because|since|which|when|where|with|using|after|for|from|by|as|via|or|but|if|that"
    r"|(?:in|on|to) (?:total|all|the|\w+ (?:dec|sig|d\.?p|s\.?f|places))|rounded"
    r"|(?:is|are) (?:the|my|needed|required)|remain|exist)\b)",
    r"(?<=[a-z]s) (?=(?:below|under|(?:less|smaller) than|up to|between) \d)",
)
"""Where a remark on a value may begin."""
PHRASE_NOTE = any_of(
    r"\.(?= )|;|—| --? | (?=\()|,(?= (?:which|because|since|as|it|there|found|formed|not|from)\b)",
    r"(?:(?<=^yes)|(?<=^no)),|,(?-i:(?= an? [a-z]))",
    r",? (?=(?:with|at|having|and (?:it )?has) (?:(?:a )?length|\d+ (?:letters|characters))\b)",
    r" (?=because|is the (?:\w+ )?(?:answer|word|phrase|move)\b)",
)
CONDITION = any_of(r"(?:\b(?:when|where|if|since|because)|\d.{0,80} (?:at|with|for)) \S+$")
"""Before an equals sign: in "The least is 40, when x = 2" the equation is only a condition."""
RESTATEMENT = any_of(r"^(?:or|i\.e\.|that is|which is|equivalently|exact(?: value| form)?:?),? ")

QUALIFIED = any_of(
    r"\b(?:or|but(?! (?:i )?(?:not |un|have not |haven't |did not |didn't )(?:\w+ )?(?:verif|prov))"
    r"|unless|if|otherwise|else|maybe|perhaps|possibly|though|although|however|either|versus|vs"
    rf"|also(?! by| \w+ed by)|alternativ\w+|{_WRONG}|invalid|fails?|bound|at (?:least|most)"
    r"|to the (?:\w+ )?power"
    r"|give or take|plus|minus|so far|placeholder|not (?:the|my|it|right|correct|final)|isn't"
    r"|too (?:high|low|big|small|large)|base \d|partial|example|draft|could(?! not)|might"
    r"|(?:less|equally) likely|wait|actually|sorry|correction"
    r"|rather|instead|i mean|tied|depend\w*|too(?=\W*$))\b",
    r"(?:[,;]| and) \d[\d.,/]*+ (?:(?:for|with|when|in|under)\b|\()",
    r", and [^,;]{0,60}\b(?:is|are|has) \d|\band \"",
    r"[?±]|^(?:and(?! we are done)|then|through"
    r"|no(?! such| other| \w+ (?:needed|required|used)))\b",
    r"^\W?(?:to )?(?:-?\d[\d.,/]*+|not)\W*$",
)
"""In a remark on a value: the value is not simply the answer."""
DENIED = any_of(
    r"(?:\b(?:not|never|than|least|most|or|nor|between|and|under|over|above|below|to|except|minus"
    r"|anything but|negative|plus|times|twice|of|out|rejected|eliminated"
    r"|tried|considered|cannot be|from|unlike|exceeds|(?:answer|word) \w+s with)"
    r"(?<!equal to)(?<!total of)(?<!comes to)|n't|\bnot \w+|n't \w+"
    r"|[-+*/^<>≤≥≠±√×∪\d]|[!<>]=|\\[a-z]+)"
    r" ?[\"$]?$"
)
"""Just before a value: it is not what is asserted."""
BOX_DENIED = any_of(
    r"(?:(?:\bnot|n't|\bnever|cannot)(?: \w+){0,2}|[-+*/^<>≤≥≠±√×∪]|[!<>]="
    r"|\b(?:than|least|most|n?or|and|under|over|above|below|except|exceeds|minus|negative|plus"
    r"|times|twice))$"
)
"""The same for a box, which takes plainer words: "a loss of" does not deny it."""
COMMENT = any_of(
    r"(?:\w+ly |also |thus |therefore |indeed )?(?:the same|an? (?:integer|whole)|(?!un\w+ed)\w+ed"
    r"|correct|right|exact|unique|done|complete|"
    r"optimal|consistent|stable|in|below|above|given|shown|written)\b"
)
"""After "the answer is": this describes the answer and gives no other."""
PROVISIONAL = any_of(
    rf"\b(?:{_WRONG}|draft|tentative|preliminary|naive|partial|intermediate|placeholder"
    r"|(?:false|untrue) that|not (?:the|my) (?:final )?answer"
    r"|eliminated|excluded|discarded|(?:some|you|one) (?:might|may|would) \w+"
    r"|example|decoy|tempting|doubt|suppose|assume|whether|bound|so far|initially|at first|hoped?"
    r"|(?:first|initial|earlier|previous|old|original) (?:pass|run|try|attempt|guess|answer|result)"
    r"|(?:not|\w+n't|never|cannot) (?:think|believe|true|say|claim|confirm|show|the case))\b"
)
"""Before a value: it was only on the way."""
PREMISE = any_of(r"\b(?:suppose|assume|whether|bound|partial|initially|original \w+)\b")
"""These are also the words of mathematics, so they do not weaken a box that ends the text."""
MOVED_ON = any_of(
    r"[,;] but |;|^(?:after|having) (?:fix|correct|rul|refut|reject|eliminat|exclud)\w+ [^,]*,"
)
"""What was provisional ends here."""
HEDGE = any_of(
    r"\b(?:maybe|perhaps|possibly|alternative(?:ly)?|equally|second (?:guess|choice)|backup"
    r"|(?:could|might|may|can)(?: also| well| instead)+ be|(?:could|might|may) be|runner-up"
    r"|option \w(?=[:)])|interpretation|depend(?:s|ing) on|(?:possible|works) (?:too|as well)"
    r"|(?:is|are|seems?) also|also (?:possible|plausible|works?|fits?|valid)"
    r"|(?:other|another|second|one) (?:possib|candidate|option|answer)\w*|possible answers?"
    r"|candidates?(?=:| remain| are)|(?:cannot|can't|could not|couldn't) (?:tell|decide|choose))\b",
    r"^\W*(?:or|failing that|fall-?back(?: \w+)?(?=:)|if not(?=[,:] (?:try |then )?\W?\d))\b",
    rf"^\W*if (?:that|this|it)(?: is|'s) (?:{_WRONG}|not (?:right|correct|accepted|it))\b",
)
CONTRAST = any_of(
    r"\b(?:if|unless|either|otherwise|however|but|now|instead|should|might|may|could|would|really"
    r"|true|real|re-?(?:check|count|run|comput|calculat|read)\w*|fix\w*|under|assuming)\b"
)
"""Common in explanations, so it is a hedge only beside a value that could be the answer."""
AGREEMENT = any_of(r"\b(?:the same|agrees?|matches|consistent)\b")
CORRECTION = any_of(
    r"^\W*(?:(?:but|hmm+|oh|ah|no),? )?(?:wait|actually(?! \w+ing)|correction|corrected"
    r"|edit|update|oops"
    r"|sorry|no,|on (?:second thought|reflection))\b,?",
    r"\b(?:scratch that|never mind|disregard|ignore (?:that|this|the above)|retract|withdraw"
    r"|take (?:that|it|this) back|i was wrong|i (?:made|found) an? (?:mistake|error|bug)"
    r"|i mis\w+ed)",
)
REFUTED = (
    r"(?: \w+)?(?: above)? (?:(?:is|was|seems|looks|turns out|turned out|must be)(?: \w+){0,2}? "
    rf"(?:{_WRONG}|invalid|a mistake|too (?:high|low|big|small|large)|before \w+ing)"
    r"|(?:is not|isn't|was not|can't be|cannot be) (?:right|correct|it|the answer|valid)"
    r"|fails|violates|breaks|double-counts|(?:does not|doesn't) (?:work|fit|hold|satisfy))\b"
)
"""After a value, or a word that points to it."""
GAVE_UP = any_of(
    r"\b(?:out of time|gave up|give up|unfinished|incomplete|no (?:final )?answer|not finished"
    r"|(?:could not|couldn't|did not|didn't|cannot|can't|unable to|failed to) "
    r"(?:find (?:it|the)|finish|solve|determine|handle|complete)|unsolved"
    r"|(?:true|real|actual|exact) \w+ (?:is|remains) (?:still )?unknown"
    r"|(?:do not|don't) (?:have|know) the (?:true|real|actual|answer))"
)
STILL_TO_DO = any_of(r"\b(?:need to|still need|to ?do:|not yet|(?:next|now),? (?:i|we)\b)")
ONWARD = any_of(r"\b(?:divid|multipl|subtract|add|remov|halv|doubl|squar|reduc)(?:e|y|y?ing)?\b")
"""Before a value: it is worked out from an earlier one."""
NOTES = any_of(
    r"^[\W\d]*(?:method|approach|derivation|explanation|reasoning|proof|working|details|notes?"
    r"|verification|(?:sanity )?checks?|how|why)\b"
)
"""As a heading or label: what follows supports the answer."""
DESCRIPTION = any_of(r"\banswer is (?:the|an?|\w+ by)\b")
TOTAL = any_of(r"\b(?:total|sum|count|product|value|probability|number)\b")
CONCLUSION = any_of(r"^\W*(?:so|therefore|thus|hence|finally|in total|altogether|overall)\b")
ASIDE = any_of(r"\b(?:verif|check|confirm|runtime|run time|elapsed|simulation|note\b|confidence)")
SUMS_UP = any_of(r"^\W*(?:this means|that means|in all|together|in conclusion)\b")
BOUNDED = any_of(
    r"(?:\b(?:than|least|most|or|between|under|over|above|below|exceeds?|minus|plus|negative|times"
    r"|twice|(?:half|root|multiple|factor) of|up to|almost|nearly"
    r"|(?:multipl|divid)\w+ .*by)|[-+*/^<>≤≥≠±√×\\]) ?$",
    r"(?:\b(?:not|never|cannot|nor|no|between)|n't)\b[^,]*$",
)
"""Just before a number in a closing sentence: the answer is not that number."""
CIRCUMSTANCE = any_of(
    r"\b(?:in|for|after|before|on|at|with|from|per|each|every|all|the|step|if [^,]*) $"
)
"""Just before a number in a closing sentence: it repeats a condition of the question."""
CHANGES_NUMBER = any_of(
    r"^ ?(?:[-+*^×±√!\\]|/ ?\d|x\b|pi\b|π|\d|(?:and|to) (?:\d|a half)|squared|cubed|\w+illion"
    r"|thousand|hundred|plus|minus|times)",
    r"\b(?:or|but|unless|at (?:least|most)(?! \w)|so far|wrong|incorrect|impossible"
    r"|too \w+|which)\b|\?",
)
"""After a number in a closing sentence: the answer is not simply that number."""
COURTESY = any_of(r"^(?:i hope (?:this|that)|let me know|do you (?:have|want)|please let me know)")
