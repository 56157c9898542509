"""What sets each baseline and ablation apart."""

import math
from dataclasses import replace

import pytest
import torch
from torch.nn.functional import cosine_similarity
from torch.testing import assert_close

from qgit_lib.questions.batching import BEGIN, INSIDE, OUTSIDE, encode
from qgit_lib.questions.config import Search, configure
from qgit_lib.questions.evaluation import ABLATIONS
from qgit_lib.questions.models import ass2s, hybrid, m2s_cp, mp_gsa
from qgit_lib.questions.models.layers import Words
from qgit_lib.questions.vocabulary import PAD, UNKNOWN
from qgit_lib.relations import Relation

# The systems that come with qgit, whose mechanisms are known. test_systems.py holds what any system must do.
RECURRENT = ["to-the-point", *ABLATIONS, "s2s", "nqg-pp", "m2s-cp", "mp-gsa", "hybrid", "ass2s"]
READ_THE_RELATION = {"to-the-point", "no-gate", "no-relation-copy", "hybrid-relation"}
COPY_THE_RELATION = READ_THE_RELATION - {"no-relation-copy"}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def decode(model, batch):
    memory, state = model.encode(batch)
    return memory, model.decode(memory, state, batch.question.word[:, :-1])[0]


@pytest.mark.parametrize("system", RECURRENT)
def test_which_inputs_each_system_reads(system, tiny_model, tiny_examples, batch_of):
    model, example = tiny_model(system), tiny_examples[0]

    def reads(**change):
        before, after = (
            decode(model, batch_of([e]))[1].logits for e in (example, replace(example, **change))
        )
        return not torch.equal(before, after)

    assert reads(answer=range(2, 4)) == (system != "s2s")
    assert reads(relation=Relation((0,), (4,), ((5,),), 1.0)) == (system in READ_THE_RELATION)
    assert reads(pos=("NN",) * 7) == (system not in {"s2s", "m2s-cp", "mp-gsa", "ass2s"})


@pytest.mark.parametrize("system", RECURRENT)
def test_where_each_system_can_copy_from(system, tiny_model, example_of, batch_of):
    model = tiny_model(system)
    batch = batch_of([example_of("*Ada sold zinc", (0, "supplied"), "zinc supplied")])
    memory, mixture = decode(model, batch)
    zinc, supplied = batch.question.word[0, 1:3]
    assert bool(mixture.copy[0][:, memory["source"][0] == zinc].any()) == (system not in ("s2s", "ass2s"))
    assert bool(mixture.copy[0][:, memory["source"][0] == supplied].any()) == (system in COPY_THE_RELATION)
    assert model(batch)[0].all()  # a word that it cannot copy counts as <unk>


def test_systems_that_cannot_copy_get_more_output_words(tiny_model):
    sizes = {
        s: tiny_model(s, output_words=10, output_words_without_copying=20).output_words for s in RECURRENT
    }
    assert sizes == dict.fromkeys(RECURRENT, 10) | {"s2s": 20, "ass2s": 20}
    assert configure().output_words_without_copying > configure().output_words


def test_s2s_turns_unknown_into_the_most_attended_word(tiny_model, tiny_examples, tiny_data, batch_of):
    model = tiny_model("s2s")
    model.output.bias[UNKNOWN] = 50
    attended = decode(model, batch_of(tiny_examples))[1].inner["a_s"][:, 0].argmax(-1)
    for [found], example, i in zip(model.predict(tiny_data, Search(1)), tiny_examples, attended, strict=True):
        assert found.words[0] == example.words[i].lower()


def test_nqg_pp_supervises_its_switch(tiny_model, example_of, batch_of):
    model = tiny_model("nqg-pp")
    batch = batch_of([example_of("*Ada sold zinc , the zinc", question="zinc the lead")])
    _, mixture = decode(model, batch)
    P_V, p, a = mixture.logits[0].softmax(-1), 1 - mixture.generate[0, :, 0], mixture.inner["a_s"][0]
    the = model.vocabulary.words.index("the")
    wanted = [p[0] * a[0, 2], (1 - p[1]) * P_V[1, the], (1 - p[2]) * P_V[2, UNKNOWN]]
    assert_close(model(batch)[0][0, :3].log(), torch.stack(wanted).log())


def test_m2s_cp_matches_in_three_ways_from_several_perspectives():
    random = torch.Generator().manual_seed(0)
    h, g = torch.randn(1, 4, 6, generator=random), torch.randn(1, 4, 6, generator=random)
    matching, answer = m2s_cp.Matching(6), g[0, :3]
    found = matching(h, g, g[:, 2], torch.tensor([[True, True, True, False]]))
    for word, matches in zip(h[0], found[0], strict=True):
        cosines = cosine_similarity(word[None], answer)
        partners = answer[-1], cosines @ answer, answer[cosines.argmax()]
        wanted = [
            cosine_similarity(w * word, w * partner, dim=0)
            for partner, W in zip(partners, matching.W, strict=True)
            for w in (1, *W.T)
        ]
        assert_close(matches, torch.stack(wanted), atol=1e-4, rtol=1e-4)


def test_m2s_cp_pays_for_attending_again(tiny_model, tiny_examples, batch_of):
    model, batch = tiny_model("m2s-cp"), batch_of(tiny_examples[:1])
    a = decode(model, batch)[1].inner["a_s"][0]
    wanted = [0.1 * torch.minimum(a[t], a[:t].sum(0)).sum() for t in range(len(a))]
    assert_close(model(batch)[1][0], torch.stack(wanted))

    model.coverage.weight.zero_()
    uncovered = decode(model, batch)[1].inner["a_s"][0]
    assert torch.equal(uncovered[0], a[0]) and not torch.allclose(uncovered[1], a[1])


def test_mp_gsa_takes_the_highest_score_of_a_repeated_word():
    found = mp_gsa.maxout(torch.tensor([[[1.0, 2, 5, 3, 9]]]), torch.tensor([[7, 8, 7, 7, PAD]]))
    assert found.tolist() == [[[5, 2, -math.inf, -math.inf, -math.inf]]]


def test_mp_gsa_has_one_softmax_over_generating_and_copying(tiny_model):
    model, random = tiny_model("mp-gsa"), torch.Generator().manual_seed(0)
    s, c = torch.randn(2, 1, 1, 16, generator=random)
    scores = torch.tensor([[[1.0, 2, 3]]])
    mixture = model.read_out(
        {"source": torch.tensor([[7, 8, 7]])}, {"s": s, "c": c, "a": s, "scores": scores}
    )
    wanted = torch.cat([mixture.logits[0, 0], torch.tensor([3.0, 2, -math.inf])]).softmax(0)
    assert_close(torch.cat([mixture.generate * mixture.logits.softmax(-1), mixture.copy], -1)[0, 0], wanted)


def test_mp_gsa_gates_self_attention_into_each_state(tiny_model, tiny_examples, batch_of):
    model, batch = tiny_model("mp-gsa"), batch_of(tiny_examples[:1])
    states = model.encoder(model.words, batch.sentence)[0]
    W_f, W_g = model.fuse.weight.chunk(2)
    for u, h in zip(states, model.encode(batch)[0]["h"][0], strict=True):
        both = torch.cat([u, (u @ model.self_score.W.weight @ states.T).softmax(0) @ states])
        g = (W_g @ both).sigmoid()
        assert_close(h, g * (W_f @ both).tanh() + (1 - g) * u)


def test_hybrid_measures_signed_and_clipped_distances():
    bio = torch.tensor([[OUTSIDE] * 2 + [BEGIN, INSIDE] + [OUTSIDE] * 52, [OUTSIDE] * 55 + [BEGIN]])
    assert hybrid.distances(bio).tolist() == [
        [-2, -1, 0, 0, *range(1, 51), 50, 50],
        [-50] * 5 + list(range(-50, 1)),
    ]


def test_hybrid_copies_by_distance_but_asks_without_it(tiny_model, tiny_examples, batch_of):
    model, batch = tiny_model("hybrid"), batch_of(tiny_examples)
    _, placed = decode(model, batch)
    model.distance[0].weight.zero_()
    _, unplaced = decode(model, batch)
    n = len(model.question_words)
    assert torch.equal(placed.copy[..., :n], unplaced.copy[..., :n])
    assert not torch.allclose(placed.copy[..., n:], unplaced.copy[..., n:])
    assert not torch.allclose(placed.logits, unplaced.logits)


@pytest.mark.parametrize("system", ["hybrid", "hybrid-relation"])
def test_hybrid_has_a_mode_for_question_words(system, tiny_model, tiny_data):
    model = tiny_model(system)
    model.switch.bias[2] = 50
    beams = model.predict(tiny_data, Search(beam=4, max_words=1))
    assert all({found.text for found in beam} == {"what", "who", "when", "where"} for beam in beams)


def test_ass2s_hides_the_answer_from_its_sentence_encoder(tiny_model, example_of, batch_of):
    examples = ["Bo/PERSON sold *Leeds/GPE to Bo/PERSON", "Bo/PERSON sold *the *old *mill to Bo/PERSON"]
    memory, state = tiny_model("ass2s").encode(batch_of([example_of(text) for text in examples]))
    assert memory["mask"].sum(1).tolist() == [5, 5]
    assert_close(memory["h"][0], memory["h"][1])
    assert torch.equal(memory["source"][0], memory["source"][1])
    assert not torch.allclose(state[1][0], state[1][1])  # the decoder starts from the answer


def test_ass2s_masks_by_position_and_not_by_spelling(example_of, batch_of):
    sentence = batch_of([example_of("the *mill is the mill")]).sentence
    assert ass2s.without_answer(sentence).word[0].tolist() == [
        PAD if i == 1 else word for i, word in enumerate(sentence.word[0].tolist())
    ]


def test_ass2s_numbers_entities_by_type_and_leaves_common_words_alone(example_of, batch_of, tiny_vocabulary):
    example = example_of("*In the/DATE 1900s/DATE Bo/PERSON met Quill/PERSON , Bo/PERSON in York/GPE")
    sentence = batch_of([example]).sentence
    entities, tags = ass2s.entity_tags(sentence, common=tiny_vocabulary.words.index("the") + 1)
    found = {i: divmod(int(tags[0, i]), ass2s.NUMBERS) for i in range(10) if entities[0, i] != PAD}
    date, place, person = 1, 2, 3
    assert found == {2: (date, 0), 3: (person, 0), 5: (person, 1), 9: (place, 0)}


def test_ass2s_swaps_entities_for_tags_and_back(tiny_model, example_of):
    model = tiny_model("ass2s")
    model.bias -= 5  # so that tags are chosen
    examples = [example_of(f"{name}/PERSON sold *it") for name in ("Bo", "Quill")]
    [bo], [quill] = model.predict(encode(examples, model.vocabulary), Search(beam=1, max_words=4))
    assert "quill" in quill.words and quill.text == bo.text.replace("bo", "quill")
    assert quill.log_probability == pytest.approx(bo.log_probability, abs=1e-5)


def test_ass2s_feeds_its_decoder_keywords_of_the_answer(tiny_model, tiny_examples, batch_of):
    model, fed = tiny_model("ass2s"), []
    model.decoder.register_forward_pre_hook(lambda _, inputs: fed.append(inputs[0][0, 0]))
    memory, _ = decode(model, batch_of(tiny_examples[1:2]))
    _, context, found = fed[2].split([10, 16, 16])
    keyword, g = context, memory["g"][0]
    for _ in range(4):
        keyword = (g @ keyword).softmax(0) @ g
    assert_close(found, keyword)


def test_ass2s_retrieves_words_by_their_vectors(tiny_model, tiny_examples, batch_of):
    model = tiny_model("ass2s")
    model.words.pretrained[20], model.bias[20] = model.words.pretrained[21], model.bias[21]
    logits = decode(model, batch_of(tiny_examples))[1].logits
    assert_close(logits[..., 20], logits[..., 21])
    assert not torch.allclose(logits[..., 20], logits[..., 22])


@pytest.mark.parametrize("tuned", [0, 5, 20, 1000])
@torch.enable_grad()
def test_word_scores_and_their_gradients_are_those_of_the_whole_vectors(tiny_vocabulary, tuned):
    words, random = Words(tiny_vocabulary, tuned), torch.Generator().manual_seed(0)
    words.change.data.normal_(generator=random)
    queries = torch.randn(2, 3, words.width, generator=random, requires_grad=True)
    bias = torch.randn(20, generator=random, requires_grad=True)

    def with_gradients(scores):
        return scores, torch.autograd.grad(scores.sin().sum(), [queries, bias, words.change])

    whole = queries @ words(torch.arange(20)).T + bias
    assert_close(with_gradients(words.scores(queries, bias)), with_gradients(whole))


def test_no_gate_averages_the_contexts(tiny_model, tiny_examples, batch_of):
    def gates(system):
        return decode(tiny_model(system), batch_of(tiny_examples))[1].inner["g"].unique().tolist()

    assert gates("no-gate") == [0.5]
    assert len(gates("to-the-point")) > 1 and len(gates("hybrid-relation")) > 1


def test_sentence_as_relation_is_the_full_model_on_whole_sentences(tiny_model, tiny_examples, batch_of):
    whole = [replace(e, relation=Relation(tuple(range(len(e.words))), (), (), 0.0)) for e in tiny_examples]
    found, found_penalty = tiny_model("sentence-as-relation")(batch_of(tiny_examples))
    wanted, wanted_penalty = tiny_model("to-the-point")(batch_of(whole))
    assert_close((found.log(), found_penalty), (wanted.log(), wanted_penalty))
