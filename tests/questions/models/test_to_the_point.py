"""Equations 2 to 8, against a version that shares no code with the model and takes one word at a time."""

from collections import Counter

import numpy as np
import pytest
import torch

from qgit_lib.questions.batching import encode
from qgit_lib.questions.config import Search, configure
from qgit_lib.questions.models.to_the_point import negative_log_likelihood
from qgit_lib.questions.systems import build
from qgit_lib.questions.training import learning_rate


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def join(*vectors):
    return np.concatenate(vectors)


class Plain:
    """The paper's model with the weights of `model`. Words are strings throughout."""

    def __init__(self, model):
        self.W = {name: tensor.double().numpy() for name, tensor in model.state_dict().items()}
        self.vocabulary, self.system = model.vocabulary, model.config.system
        self.width, self.outputs = model.config.width, model.vocabulary.words[: model.output_words]

    def vector(self, word):
        i = self.vocabulary.words.index(word if word in self.vocabulary.words else "<unk>")
        change = self.W["words.change"]
        return self.vocabulary.vectors[i].astype(float) + (change[i] if i < len(change) else 0)

    def cell(self, name, x, h, c):
        W = {part: self.W[f"{name}.{part}_l0"] for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")}
        i, f, g, o = np.split(W["weight_ih"] @ x + W["bias_ih"] + W["weight_hh"] @ h + W["bias_hh"], 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(c), c

    def run(self, name, xs):
        h = c = np.zeros(self.width // 2)
        states = []
        for x in xs:
            h, c = self.cell(name, x, h, c)
            states.append(h)
        return states

    def encode(self, name, example, pieces, features):
        words, xs = [], []
        for i in pieces:
            word = example.words[i] if isinstance(i, int) else i
            tags = {"bio": 1 if i == example.answer.start else 2 if i in example.answer else 0}
            if isinstance(i, int):
                tags["pos"] = self.vocabulary.pos.index(example.pos[i])
                tags["ner"] = self.vocabulary.ner.index(example.ner[i])
            words.append(word.lower())
            embedded = (self.W[f"{name}.tags.tables.{feature}.weight"][tags[feature]] for feature in features)
            xs.append(join(self.vector(word.lower()), *embedded))
        for layer in range(2):
            ahead = self.run(f"{name}.rnn.ahead.{layer}", xs)
            back = self.run(f"{name}.rnn.back.{layer}", xs[::-1])[::-1]
            xs = [join(a, b) for a, b in zip(ahead, back, strict=True)]
        return words, xs

    def attend(self, name, u, states):
        a = softmax(np.array([u @ self.W[f"{name}.W.weight"] @ h for h in states]))
        return a, sum(weight * h for weight, h in zip(a, states, strict=True))

    def distributions(self, example):
        W, everything = self.W, range(len(example.words))
        sentence, h_s = self.encode("encoder", example, everything, ["pos", "ner", "bio"])
        if self.system != "no-relation":
            pieces = everything if self.system == "sentence-as-relation" else example.relation.pieces
            relation, h_m = self.encode("relation.encoder", example, pieces, ["bio"])
        summary = join(np.mean([h_s[i] for i in example.answer], 0), np.mean(h_s, 0))
        h0, c0, u, c1 = np.split(np.tanh(W["decoder.bridge.weight"] @ summary + W["decoder.bridge.bias"]), 4)

        for word in ("<s>", *example.question):
            h0, c0 = self.cell("decoder.layers.0", self.vector(word.lower()), h0, c0)
            u, c1 = self.cell("decoder.layers.1", h0, u, c1)  # Equation 2
            a_s, c_s = self.attend("score", u, h_s)
            c, g_c = c_s, 1
            if self.system != "no-relation":
                a_m, c_m = self.attend("relation.score", u, h_m)
                both = join(c_s, c_m)
                g = 0.5 if self.system == "no-gate" else sigmoid(W["relation.W_g.weight"] @ both)  # 3
                c = g * c_s + (1 - g) * c_m  # 4
                if self.system != "no-relation-copy":
                    g_c = sigmoid(W["relation.w_c.weight"][0] @ both + W["relation.w_c.bias"][0])
            h = np.tanh(W["W_h.weight"] @ join(u, c))  # 5
            P_V = softmax(W["W_V.weight"] @ h + W["W_V.bias"])  # 6
            g_v = sigmoid(W["w_v.weight"][0] @ h + W["w_v.bias"][0])

            P = Counter(dict(zip(self.outputs, (1 - g_v) * P_V, strict=True)))  # 7
            for w, a in zip(sentence, a_s, strict=True):
                P[w] += g_v * g_c * a
            if g_c != 1:
                for w, a in zip(relation, a_m, strict=True):
                    P[w] += g_v * (1 - g_c) * a
            yield P


@pytest.mark.parametrize(
    "system", ["to-the-point", "no-relation", "no-gate", "no-relation-copy", "sentence-as-relation"]
)
@torch.no_grad()
def test_equations_2_to_8(system, tiny_model, tiny_examples, batch_of):
    model, batch = tiny_model(system, case_feature=False), batch_of(tiny_examples)
    model.words.change.normal_(generator=torch.Generator().manual_seed(0))
    memory, state = model.encode(batch)
    mixture, _ = model.decode(memory, state, batch.question.word[:, :-1])
    ours = model.log_distribution(mixture, model.columns(memory["source"])).exp()
    chosen, _ = model(batch)
    words = model.vocabulary.words + encode(tiny_examples, model.vocabulary).extra_words

    losses = []
    for row, example in enumerate(tiny_examples):
        columns = [*words[: model.output_words], *(words[i] for i in memory["source"][row])]
        targets = [*map(str.lower, example.question), "</s>"]
        for t, (P, target) in enumerate(zip(Plain(model).distributions(example), targets, strict=True)):
            found = {word: p for word, p in zip(columns, ours[row, t].tolist(), strict=True) if p}
            assert found == pytest.approx(dict(P), rel=1e-4)
            losses.append(-np.log(P[target] or P["<unk>"]))  # Equation 8
            assert negative_log_likelihood(chosen[row, t]).item() == pytest.approx(losses[-1], abs=1e-4)
    assert negative_log_likelihood(chosen).item() == pytest.approx(sum(losses), rel=1e-5)


def test_the_paper_preset_is_section_3_3(tiny_vocabulary):
    config = configure(preset="paper")
    assert config.vocabulary == config.output_words == config.tuned_words == 20_000
    assert (config.optimiser, config.weight_decay, config.gradient_norm) == ("sgd", 0, 3)
    assert (config.batch_size, config.epochs) == (64, 15)
    assert config.search == Search(beam=3, length_penalty=0, no_repeat=0)

    model = build(config, tiny_vocabulary)
    assert {name: table.embedding_dim for name, table in model.encoder.tags.tables.items()} == dict.fromkeys(
        ["pos", "ner", "bio"], 20
    )
    assert list(model.relation.encoder.tags.tables) == ["bio"]
    assert [layer.hidden_size for layer in model.decoder.layers] == [600, 600]
    for encoder in (model.encoder.rnn, model.relation.encoder.rnn):
        assert [layer.hidden_size for layer in (*encoder.ahead, *encoder.back)] == [300] * 4
    assert {module.p for module in model.modules() if isinstance(module, torch.nn.Dropout)} == {0.3}
    assert 0.099 < max(parameter.abs().max() for parameter in model.parameters()) <= 0.1
    assert torch.equal(model.words(torch.arange(9)), torch.from_numpy(tiny_vocabulary.vectors[:9]).float())


def test_the_paper_rate_halves_after_the_eighth_epoch():
    rates = [learning_rate(configure(preset="paper"), step, 3) for step in range(15 * 3)]
    assert rates == [rate for rate in [1] * 8 + [1 / 2**n for n in range(1, 8)] for _ in range(3)]
