"""ASs2s (Kim et al. 2019, https://arxiv.org/abs/1809.02393).

The answer is masked and encoded apart, and words are retrieved by their vectors. It cannot copy: the
sentence's entity words are swapped for numbered tags, which it generates like any word and swaps back.
"""

import torch
from torch import Tensor, nn

from qgit_lib.questions.batching import BEGIN, INSIDE, Batch, Tokens
from qgit_lib.questions.config import Config
from qgit_lib.questions.models.attention import Additive, attend, dot
from qgit_lib.questions.models.base import Memory, Mixture, State, StepwiseModel
from qgit_lib.questions.models.recurrent import Bidirectional, Decoder, final
from qgit_lib.questions.vocabulary import PAD, Vocabulary

KEYWORD_LAYERS = 4
NUMBERS = 16  # tags of each entity type; later entity words stay as they are
COMMON = 0.01  # this share of the output words is never tagged, or "the 1990s" would tag every "the"


def without_answer(sentence: Tokens) -> Tokens:
    """The sentence with its answer cut to one blank token, which keeps only its BEGIN tag."""
    kept = sentence.mask & (sentence.bio != INSIDE)
    order = (~kept).byte().argsort(dim=1, stable=True)
    shown = kept & (sentence.bio != BEGIN)
    blanked = (sentence.word * shown, sentence.pos * shown, sentence.ner * shown, sentence.case * shown)
    return Tokens(*(field.gather(1, order) for field in (*blanked, sentence.bio * kept, kept)))


def entity_tags(sentence: Tokens, common: int) -> tuple[Tensor, Tensor]:
    """Each entity word at its first occurrence (PAD elsewhere), and its tag, from its type and number."""
    entities = sentence.word * ((sentence.ner > 0) & (sentence.word >= common))
    first = ~(entities[:, :, None] == entities[:, None, :]).tril(-1).any(-1) & (entities != PAD)
    number = ((sentence.ner[:, :, None] == sentence.ner[:, None, :]).tril(-1) & first[:, None]).sum(-1)
    return entities * (first & (number < NUMBERS)), sentence.ner * NUMBERS + number.clamp(max=NUMBERS - 1)


class AnswerSeparated(StepwiseModel):
    large_output = True  # it can copy only entity words, by way of their tags

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        width, vector = config.width, self.words.width
        self.blank = nn.Parameter(torch.randn(vector) / 3)
        self.tags = nn.Parameter(torch.randn(len(vocabulary.ner) * NUMBERS, vector) / 3)
        self.encoder = Bidirectional(config, vector)
        self.answer_encoder = Bidirectional(config, vector, layers=1)
        self.decoder = Decoder(config, vector + 2 * width, summary=width)
        self.score = Additive(width, width)
        self.query = nn.Sequential(
            nn.Linear(2 * width, width), nn.Tanh(), self.dropout, nn.Linear(width, vector)
        )
        self.bias = nn.Parameter(torch.zeros(self.output_words))

    def embed(self, memory: Memory, previous: Tensor) -> Tensor:
        word = previous[:, :, None]
        is_tag = (word == memory["source"][:, None]) & (word != PAD)  # (B, T, S)
        tagged = is_tag.to(memory["tags"].dtype) @ memory["tags"]
        return torch.where(is_tag.any(-1, keepdim=True), tagged, self.words(previous))

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        sentence, answer = without_answer(batch.sentence), batch.answer
        entities, tags = entity_tags(sentence, int(COMMON * self.output_words))
        memory = {"source": entities, "tags": nn.functional.embedding(tags, self.tags), "mask": sentence.mask}
        x = torch.where((sentence.bio == BEGIN)[..., None], self.blank, self.embed(memory, sentence.word))
        h = self.encoder(x, sentence.mask)
        g = self.answer_encoder(self.words(answer.word), answer.mask)
        memory |= {"h": h, "keys": self.score.keys(h), "g": g, "answer_mask": answer.mask}
        return memory, (torch.zeros_like(h[:, :1]), *self.decoder.start(final(g, answer.mask)))

    def step(self, memory: Memory, state: State, word: Tensor) -> tuple[dict[str, Tensor], State]:
        keyword = state[0]
        for _ in range(KEYWORD_LAYERS):
            _, keyword = attend(dot(keyword, memory["g"]), memory["g"], memory["answer_mask"])
        s, rnn = self.decoder(torch.cat([word, state[0], keyword], -1), state[1:])
        a, c = attend(self.score(s, memory["keys"]), memory["h"], memory["mask"])
        return {"s": s, "c": c, "a": a}, (c, *rnn)

    def read_out(self, memory: Memory, steps: dict[str, Tensor]) -> Mixture:
        q = self.query(torch.cat([steps["s"], steps["c"]], -1))
        logits = self.words.scores(q, self.bias).float()
        tags = torch.where(memory["source"][:, None] != PAD, (q @ memory["tags"].mT).float(), -torch.inf)
        shares = torch.cat([logits.logsumexp(-1, keepdim=True), tags], -1).softmax(-1)
        return Mixture(logits, shares[..., :1], shares[..., 1:], {"a_s": steps["a"]})
