"""Dates from 40 model-written texts in four languages: python -m benchmarks.dates"""

import argparse
from collections import Counter
from datetime import date

from pydantic import BaseModel, Field

from onbelay import ModelError, load_model

CASES = {
    "Thanks for your order. Please pay by 9 April 2026.": "2026-04-09",
    "Issued January 5, 2027. Payment is due on February 4, 2027.": "2027-02-04",
    "The balance falls due on the 21st of June 2026.": "2026-06-21",
    "Amount: $410.00. Due: 11/28/2026.": "2026-11-28",
    "Sent 17/03/2026, to be settled by 02/04/2026.": "2026-04-02",
    "DUE 30-Sep-2026 REF 88213": "2026-09-30",
    "Your 2026 membership fee must reach us by Friday, Oct. 2.": "2026-10-02",
    "due_date=2026-07-01 status=open": "2026-07-01",
    "We delivered on 3 May 2026, and expect payment no later than 2nd June 2026.": "2026-06-02",
    "Final notice: pay £62 by 15 Dec 26.": "2026-12-15",
    "Bitte überweisen Sie den Betrag bis zum 18. März 2026.": "2026-03-18",
    "Rechnungsdatum: 04.05.2026. Fällig am 03.06.2026.": "2026-06-03",
    "Zahlbar bis 1.8.2026 ohne Abzug.": "2026-08-01",
    "Die Miete ist am Montag, den 2. November 2026 fällig.": "2026-11-02",
    "Fälligkeit: 27. Okt. 2026, Betrag: 1.240,00 €": "2026-10-27",
    "Wir bitten um Zahlung bis spätestens 09.01.27.": "2027-01-09",
    "Der Beitrag für 2026 ist bis zum 31. Mai zu zahlen.": "2026-05-31",
    "Geliefert am 12. Februar 2026, zahlbar bis 14. April 2026.": "2026-04-14",
    "Letzte Mahnung. Frist: 6. Dezember 2026": "2026-12-06",
    "Zahlungsziel 15. Jänner 2027": "2027-01-15",
    "Merci de régler cette facture avant le 7 juillet 2026.": "2026-07-07",
    "Date d'échéance : 25/02/2026": "2026-02-25",
    "Le loyer est dû le 1er août 2026.": "2026-08-01",
    "Facture du 19/05/2026, payable au plus tard le 08/06/2026.": "2026-06-08",
    "À payer pour le mardi 13 octobre 2026.": "2026-10-13",
    "Échéance 4 févr. 2027, montant 310,50 €": "2027-02-04",
    "La cotisation 2026 est à verser avant le 30 avril.": "2026-04-30",
    "Émise le 2 décembre 2026. Règlement attendu le 11 janvier 2027.": "2027-01-11",
    "Dernier rappel : paiement exigé le 16.09.2026.": "2026-09-16",
    "DATE LIMITE DE PAIEMENT 23 MARS 2026": "2026-03-23",
    "Le rogamos que pague antes del 12 de marzo de 2026.": "2026-03-12",
    "Fecha de vencimiento: 29/07/2026": "2026-07-29",
    "El alquiler vence el 1 de septiembre de 2026.": "2026-09-01",
    "Factura del 14/01/2026, con vencimiento el 05/02/2026.": "2026-02-05",
    "A pagar el viernes 20 de noviembre de 2026.": "2026-11-20",
    "Vence: 8 dic 2026. Importe: 95,00 €": "2026-12-08",
    "La cuota de 2026 debe abonarse antes del 15 de junio.": "2026-06-15",
    "Emitida el 3 de abril de 2026. Fecha límite de pago: 4 de mayo de 2026.": "2026-05-04",
    "Último aviso: pague a más tardar el 26-10-2026.": "2026-10-26",
    "Plazo de pago: 10 de enero del 2027": "2027-01-10",
}


class Bill(BaseModel):
    due: date = Field(description="When it must be paid")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int)
    counts: Counter[str] = Counter()
    with load_model(threads=parser.parse_args().threads) as model:
        for text, wanted in CASES.items():
            try:
                got = model.generate(f"Extract the fields.\n\n{text}", Bill).due.isoformat()
                outcome = "right" if got == wanted else "wrong"
            except ModelError as error:
                got, outcome = str(error), "raised"
            counts[outcome] += 1
            if outcome != "right":
                print(f"{outcome}: {text} -> {got}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
