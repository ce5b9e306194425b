"""Fine-tune a small pretrained BERT as a text classifier with DP-SGD, and compare clipping norms.

    pip install '.[opacus]' transformers
    python examples/fine_tune_bert.py

Each norm is a training run of its own, and each is charged to the ledger before it starts: choosing a setting on
private data costs privacy too. The runs are scored on public sentences, which costs nothing. All the text is made up.
"""

import argparse
import itertools
import tempfile
from collections.abc import Sequence

import pandas as pd
import torch
from torch.utils.data import DataLoader, TensorDataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import fivelock
from fivelock.integrations.opacus import make_private

# Declared, and none of them worked out from the number of rows.
NOISE_MULTIPLIER = 1.1
SAMPLE_RATE = 0.02
BATCH_SIZE = 32
TOKENS = 12

TOPICS = ("billing", "delivery", "account")
PRIVATE = (
    ("I was charged twice", "the invoice is wrong", "I need a refund", "my card payment failed", "the price went up"),
    ("my parcel is late", "the courier never came", "the box was damaged", "tracking is stuck", "it was not shipped"),
    ("I cannot log in", "my password is rejected", "my profile is locked", "no reset link came", "my username is gone"),
)
PUBLIC = (
    ("you billed me too much", "where is my money back", "the fee on my receipt is too high", "I paid two times"),
    ("the package has not arrived", "when will the driver come", "my shipment is lost", "the post is delayed"),
    ("I forgot my login", "signing in does not work", "unlock my user page", "how do I change my passcode"),
)
OPENINGS = ("", "Hello,", "Hi,", "Help:", "Sorry,", "Again", "Today", "Urgent:", "Dear team,", "Good morning,", "Sadly")
ENDINGS = ("", "please help", "thanks", "since Monday", "again", "can you check", "this week", "why", "call me", "now")


def tickets() -> pd.DataFrame:
    """Stands for a private table, with one support ticket from each customer."""
    rows = [
        {"text": f"{opening} {problem} {ending}".strip(), "topic": topic}
        for topic, problems in zip(TOPICS, PRIVATE, strict=True)
        for opening, problem, ending in itertools.product(OPENINGS, problems, ENDINGS)
    ]
    return pd.DataFrame(rows)


def encoded(tokenizer, texts: Sequence[str], topics: Sequence[str]) -> TensorDataset:
    # A fixed length, since the longest text is a fact about one customer.
    tokens = tokenizer(list(texts), padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt")
    return TensorDataset(tokens["input_ids"], tokens["attention_mask"], torch.tensor([TOPICS.index(t) for t in topics]))


def train(dataset: fivelock.Dataset, rows: TensorDataset, pretrained: str, norm: float, steps: int) -> torch.nn.Module:
    model = AutoModelForSequenceClassification.from_pretrained(pretrained, num_labels=len(TOPICS)).train()
    # Noise is added to every parameter that is trained, so only the head and part of the last layer are.
    model.requires_grad_(False)
    head = list(model.classifier.parameters())
    last = list(model.bert.encoder.layer[-1].attention.self.value.parameters())
    for parameter in (*head, *last):
        parameter.requires_grad_(True)
    model, optimizer, loader = make_private(
        dataset,
        module=model,
        optimizer=torch.optim.Adam([{"params": head, "lr": 0.05}, {"params": last, "lr": 1e-3}]),
        data_loader=DataLoader(rows, batch_size=BATCH_SIZE),
        noise_multiplier=NOISE_MULTIPLIER,
        sample_rate=SAMPLE_RATE,
        steps=steps,
        max_grad_norm=norm,
        name=f"Ticket classifier, clipping norm {norm:g}",
        purpose="Compare clipping norms",
    )
    # The loss is a fact about the rows with no noise, so it is never printed.
    for ids, mask, labels in loader:
        optimizer.zero_grad()
        if len(labels):
            model(input_ids=ids, attention_mask=mask, labels=labels).loss.backward()
        optimizer.step()
    return model


def accuracy(model: torch.nn.Module, public: TensorDataset) -> float:
    ids, mask, labels = public.tensors
    with torch.no_grad():
        return (model.eval()(input_ids=ids, attention_mask=mask).logits.argmax(1) == labels).float().mean().item()


def main(workspace: str, pretrained: str, norms: Sequence[float], steps: int) -> None:
    table = tickets()
    about = {"name": "tickets", "source": table, "one_row_per_unit": True, "unit_name": "customer"}
    budget = {"epsilon": 3, "delta": 1e-5, "accounting": "renyi", "threshold_delta": 0}
    dataset = fivelock.Workspace(workspace).register(fivelock.Spec(dataset=about, budget=budget))

    tokenizer = AutoTokenizer.from_pretrained(pretrained)
    rows = encoded(tokenizer, table["text"], table["topic"])
    pairs = [(text, topic) for topic, texts in zip(TOPICS, PUBLIC, strict=True) for text in texts]
    public = encoded(tokenizer, *zip(*pairs, strict=True))
    print("clipping norm  accuracy  budget spent")
    for norm in norms:
        model = train(dataset, rows, pretrained, norm, steps)
        print(f"{norm:13g}  {accuracy(model, public):8.0%}  {dataset.balance().share_spent:12.0%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workspace", help="by default a temporary one, since the table is made up")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2", help="a BERT's name or folder")
    parser.add_argument("--norms", type=float, nargs="+", default=[0.1, 1, 100])
    parser.add_argument("--steps", type=int, default=40)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        try:
            main(options.workspace or temporary, options.model, options.norms, options.steps)
        except fivelock.Refused as refusal:
            raise SystemExit(f"Refused: {refusal}") from None
