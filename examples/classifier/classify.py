"""Route a bank customer's message to one of 11 intents."""

KEYWORDS = {
    "card_arrival": ["arrive", "waiting"],
    "card_delivery_estimate": ["deliver", "how long"],
    "card_linking": ["link", "connect"],
    "lost_or_stolen_card": ["lost", "stolen"],
    "exchange_rate": ["exchange rate", "rates"],
    "card_payment_wrong_exchange_rate": ["wrong", "incorrect"],
    "exchange_via_app": ["exchange", "convert"],
    "fiat_currency_support": ["fiat", "support"],
    "card_payment_fee_charged": ["fee", "payment"],
    "extra_charge_on_statement": ["extra", "statement"],
    "top_up_by_bank_transfer_charge": ["top up", "transfer"],
}


def classify(text):
    """Return the label with the most keywords in the text. The first one wins a tie."""
    text = text.lower()
    return max(KEYWORDS, key=lambda label: sum(word in text for word in KEYWORDS[label]))
