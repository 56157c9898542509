"""What a model attends to, and how its gates stand, as it writes one question."""

from dataclasses import dataclass

import numpy as np
import torch

from qgit_lib.questions.batching import Batcher
from qgit_lib.questions.decoding import predict, word_table
from qgit_lib.questions.encoding import encode
from qgit_lib.questions.examples import Example
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.vocabulary import END, SPECIAL, START


@dataclass(frozen=True, eq=False)
class Inspection:
    """Each array has a row for each of `steps`. A part that the system lacks is None."""

    example: Example
    question: list[str]
    a_s: np.ndarray | None  # (T, S) attention over `example.words`
    a_m: np.ndarray | None  # (T, M) attention over `relation`
    relation: list[str]  # what the second encoder read
    g: np.ndarray | None  # (T, H) Equation 3: the sentence's share of each unit of the joint context
    g_v: np.ndarray  # (T,) the probability of copying the word (for Hybrid, or of a question word)
    g_c: np.ndarray | None  # (T,) the probability that a copied word is from the sentence, not the relation

    @property
    def steps(self) -> list[str]:
        """The word that each step writes. The last one ends the question."""
        return [*self.question, SPECIAL[END]]


@torch.inference_mode()
def inspect(model: QuestionModel, example: Example) -> Inspection:
    """The question that `predict` gives, and the attentions and gates behind each of its words."""
    data = encode([example], model.vocabulary)
    question = predict(model, data)[0][0].words
    ids = {word: i for i, word in enumerate(word_table(model.vocabulary, data))}
    device = model.words.pretrained.device
    memory, state = model.encode(next(Batcher(data, device)([np.array([0])])))
    previous = torch.tensor([[START, *(ids[word] for word in question)]], device=device)
    mixture, _ = model.decode(memory, state, previous)

    def part(name: str) -> np.ndarray | None:
        return mixture.inner[name][0].float().cpu().numpy() if name in mixture.inner else None

    g_c = part("g_c")
    reads_sentence_twice = model.config.system == "sentence-as-relation"
    return Inspection(
        example=example,
        question=question,
        a_s=part("a_s"),
        a_m=part("a_m"),
        relation=list(example.words) if reads_sentence_twice else example.relation_words,
        g=part("g"),
        g_v=1 - mixture.generate[0, :, 0].float().cpu().numpy(),
        g_c=None if g_c is None else g_c[:, 0],
    )
