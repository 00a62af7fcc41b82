"""Common given names of many countries, by which a column of names is known whatever its heading.

The list is model-written. It leaves out names that are as often places, months or ordinary words.
"""

_NAMES = """
    aaron abdul abdullah abigail adam adrian agnes agnieszka ahmad ahmed aisha akira alan albert alberto alejandro
    aleksander alessandro alex alexander alexandra alexei alfred ali alice alicia amanda amelia amir amit amy ana
    anders andre andrea andreas andrew andrzej angela anil anita anja ann anna anne anthony antoine anton antonio arjun
    arthur ashley astrid ayse barbara beatriz ben benjamin bernard bernd betty birgit bob brandon brenda brian bruce
    bruno camille carl carla carlos carmen carol caroline catherine charles chiara chloe chris christian christina
    christine christopher claire clara claudia cristina cynthia daniel daniela david deborah deepak denise dennis diana
    diane diego dieter dmitri donald donna dora doris dorothy douglas eduardo edward elena elias elif elisabeth
    elizabeth ella ellen emil emily emma emre eric erik erika ethan eva evelyn ewa fatima fatma felix fernando finn
    fiona francesca francesco francisco francois frank fred frieda gabriel gabriela gary george gerhard giovanni giulia
    giuseppe grace greg gregory greta hana hanna hannah hans harold harry haruto hassan heike heinz helen helga henri
    henrik henry hiroshi hugo hussein ian ibrahim ida igor ines ingrid irene irina isabel isabella isabelle ivan jack
    jacob jacques jakob james jan jane janet jason javier jean jeff jeffrey jennifer jens jeremy jessica jim joan
    joanna joao joe johan johann johanna john jonas jonathan jorge jose josef joseph joshua joyce juan judith julia
    julie jurgen justin karen karim karin karl katarzyna kate katharina katherine kathleen keith kelly kenji kenneth
    kevin khalid kimberly klaus krzysztof kwame lara larry lars laura lauren lea lena leo leon liam linda lisa louis
    louise luca lucas lucia lucy luis lukas luke magdalena manuel marc marco marek margaret maria marie mario marion
    mark markus marta martha martin martina mary maryam mateo matteo matthew matthias max megan mehmet mei melissa mia
    michael michel michelle miguel mike mikhail mohamed mohammad mohammed monica monika muhammad mustafa nadia nancy
    natalia natalie nathalie nathan neha nicholas nicolas nicole nils nina noah nora olaf olga oliver olivia omar oscar
    otto pablo pamela paolo patricia patrick paul paula paulo pawel pedro peter petra philip philippe pierre pieter
    piotr pooja priya rachel rafael rahul raj rajesh ralph ravi raymond rebecca renate ricardo richard rita robert
    roberto roger ronald rosa ruth ryan sabine sakura sam samantha samuel sandra sanjay sara sarah scott sean
    sebastian sergei sergio sharon silvia simon simone sofia sophia sophie stefan stephanie stephen steve steven sunil
    susan susanne sven svetlana takashi tatiana teresa theo thomas tim timothy tina tobias tom tomasz tony ursula uwe
    valentina vera victor vijay vincent vladimir walter wei werner william wolfgang yuki yusuf zainab zeynep zoe
"""
GIVEN_NAMES = frozenset(_NAMES.split())
