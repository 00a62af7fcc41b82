"""What a column's heading says that it holds, in the commonest languages of business tables.

The patterns are matched against a heading's words, folded and joined: `Kunden-Nr.` and `kundenNr` are `kundennr`.
"""

import re
import unicodedata

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_LATIN_ACCENTS = re.compile(r"(?<=[A-Za-z])[\u0300-\u036f]+")


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


_SUBJECT = _any_of("""
    patient(?:en|in)? pat pt customer cust client cliente member mitglieds? employee emp staff worker mitarbeiter
    person personal student pupil schuler user subject subj participant respondent teilnehmer kunden? applicant
    candidate donor guest passenger tenant borrower policyholder cardholder insured subscriber
    paciente paziente pacjenta? usuario utente
    utilisateur empleado employe dipendente funcionario alumno aluno eleve socio membre adherent klant klienta? kund
    medewerker persona personne pessoa пациента? клиента? сотрудника? 患者 顧客 客户 会員 会员 社員 员工 用户 환자 고객
""")
# These people may only be in charge of what a row is about, such as a shop.
_IN_CHARGE = _any_of("driver doctor physician nurse teacher salesperson salesrep manager owner contact")
_PERSON = f"(?:{_SUBJECT}|{_IN_CHARGE})"
_THING = _any_of("""
    store shop branch outlet site plant warehouse depot station hotel restaurant hospital clinic school company firm
    business supplier vendor merchant brand product item article sku part model category dept department team route
    region district city town county state country filiale laden markt firma produkt artikel tienda sucursal
    producto empresa magasin produit negozio prodotto loja produto winkel
""")
_DOCUMENT = _any_of("account acct order invoice policy contract card loan ticket flight konto auftrags? vertrags?")
_CODE = _any_of("id identifier uuid guid key code codigo codice cod")
_NUMBER = _any_of("no nr num number nummer numero ref номер 番号 编号 번호")
_NAME = _any_of("name fullname nom nombre nome naam namn navn nazwa имя 名 名前 이름")
_OF = _any_of("of de del du da do di") + "?"
_POSTCODE = _any_of("zip zipcode postcode postalcode postal plz postleitzahl codepostal codigopostal cep postnummer")
_PERIOD = _any_of("year yr quarter month week day date period time hour jahr monat woche tag")

# Alone, these words head counts or other things.
PERSON = re.compile(f"(?!{_any_of('staff personal mitarbeiter kunden patienten contact emp pat pt')}$){_PERSON}")
SUBJECT = re.compile(f"{_SUBJECT}(?:{_CODE}|{_NUMBER}|{_NAME})?|(?:{_CODE}|{_NUMBER}|{_NAME}){_OF}{_SUBJECT}|mrn")
# `no_of_customer` is a count in English, so only other languages' words for a number may come first.
PERSON_NUMBER = re.compile(
    f"{_PERSON}(?:{_CODE}|{_NUMBER})|(?:{_CODE}|numero|nr|номер){_OF}{_PERSON}"
    f"|(?:mrn|ssn|nhs|passport|iban|membership|medicalrecord|socialsecurity|loyaltycard|dni|cpf|bsn|pesel){_NUMBER}?"
    f"|nationalid|taxid|matrikelnummer|versichertennummer"
)
PERSON_NAME = re.compile(f"{_PERSON}s?{_NAME}|{_NAME}{_OF}{_PERSON}")
PART_OF_A_NAME = re.compile(
    _any_of("""
        (?:first|last|given|family|middle|maiden|sur|fore|nick|f|l|vor|nach|familien)name prenom nomdefamille apellidos?
        cognome sobrenome voornaam achternaam fornamn efternamn imie nazwisko фио фамилия отчество 姓名 氏名 성명
    """)
)
ANY_NAME = re.compile(_NAME)
PHONE = re.compile(
    _any_of("""
        (?:tele|cell|mobile)?phone tel telefon[eo]? telefoon mobile? cell handy movil celular cellulare fax msisdn
        whatsapp ruf contact телефон 電話 电话 手机 전화
    """)
    + f"{_NUMBER}?"
)
TRAIT_OF_A_PERSON = re.compile(_any_of("sex gender geschlecht sexo sexe sesso dob birthdate dateofbirth geburtsdatum"))
# Beside those, a code that says nothing of itself is taken to be a person's.
HINT_OF_A_PERSON = re.compile(
    _any_of("""
        sex gender geschlecht sexo sexe sesso female male dob birth.* geburts.* age alter edad married marital kids
        children educ.* race ethnic.* bmi height income salary wage smok.* diagnos.* treat.* dose visit job occupation
    """)
)
# These stand for the one person or the few who have them.
OF_A_PERSON = re.compile(
    f"(?:{_PERSON}|{_any_of('household family account device policy session card loan speaker individual child')})"
    f"s?(?:{_CODE}|{_NUMBER}|{_NAME})?"
)
THING = re.compile(f"{_THING}(?:{_CODE}|{_NUMBER}|{_NAME})?|(?:{_CODE}|{_NAME}){_OF}{_THING}")

_CODE_WORD = re.compile(_CODE)
_COUNTING_WORDS = frozenset({"of", "o", "per", "lines"})  # as in `lines_of_code` and `LOCode`
_PERIOD_WORD = re.compile(_PERIOD)
# Alone, `floor_no` or `visit_number` is as likely a rank or a count, so the numbered thing must be known.
_NUMBERED = re.compile(f"(?:{_PERSON}|{_THING}|{_DOCUMENT})(?:{_CODE}|{_NUMBER}|nbr)|{_POSTCODE}|sku|fips|ean|upc")
_ALWAYS_NUMBERED = re.compile(_any_of("store shop branch outlet dept department filiale tienda magasin"))


def fold_words(text: str) -> list[str]:
    """The words of a heading or a name, in lower case and without the accents of Latin letters."""
    bare = unicodedata.normalize("NFC", _LATIN_ACCENTS.sub("", unicodedata.normalize("NFD", text)))
    return [word.lower() for word in _WORDS.findall(bare)]


def is_exactly(heading: str, pattern: re.Pattern[str]) -> bool:
    """Whether all the heading's words together match the pattern."""
    return bool(pattern.fullmatch("".join(fold_words(heading))))


def ends_with(heading: str, pattern: re.Pattern[str]) -> bool:
    """Whether the heading's last words match the pattern, as those of `billing_first_name` do."""
    words = fold_words(heading)
    return any(pattern.fullmatch("".join(words[start:])) for start in range(len(words)))


def suggests_codes(heading: str) -> bool:
    """Whether whole numbers under this heading are labels, such as postcodes, and not amounts, counts or periods."""
    words = fold_words(heading)
    if not words or any(map(_PERIOD_WORD.fullmatch, words)) or _COUNTING_WORDS.intersection(words):
        return False
    has_code_word = bool(_CODE_WORD.fullmatch(words[-1])) or words[0] in ("id", "cod", "codigo", "codice")
    return has_code_word or ends_with(heading, _NUMBERED) or is_exactly(heading, _ALWAYS_NUMBERED)
