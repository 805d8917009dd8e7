"""The Logic Embedding Network of the FRAR paper (section 3.2)."""

import keras
from keras import ops

from keras_relational.layers import MLP, PanelEncoder, TripleRelation
from keras_relational.models.perception import perceive, perceive_compactly, spread_biases


def build(size: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """See `keras_relational.models.build`."""
    return (_paper if size == "paper" else _compact)(rule_bits, attribute_bits)


def _paper(rule_bits: int, attribute_bits: int) -> keras.Model:
    """Takes the widths of the released code. Unlike there, z sees no candidate."""

    def encoder(name: str, stack_panels: bool) -> PanelEncoder:
        return PanelEncoder(
            filters=(32, 32, 32, 32),
            units=(256,),
            stack_panels=stack_panels,
            activate_final=True,
            normalization="batch",
            name=name,
        )

    def head(name: str, *units: int) -> MLP:
        return MLP(units, normalization="batch", dropout=0.5, name=name)

    seen = perceive(encoder("encoder", stack_panels=False), attribute_bits)
    z = encoder("context_encoder", stack_panels=True)(seen.inputs["context"])
    relations = TripleRelation(
        (1024, 768, 512, 512), normalization="batch", dropout=0.5, name="reasoner"
    )([seen.context, seen.candidates, z])
    logits = ops.squeeze(head("scorer", 256, 256, 1)(relations), -1)
    rules = head("rule_head", 256, rule_bits)(ops.sum(relations, axis=1)) if rule_bits else None
    return seen.finish("len_paper", logits, rules)


def _compact(rule_bits: int, attribute_bits: int) -> keras.Model:
    """Relates each feature on its own. Its z is that feature's values in the context."""
    seen = perceive_compactly(attribute_bits)
    centre = keras.layers.Rescaling(2, -1, name="centre")
    context, candidates = centre(seen.context), centre(seen.candidates)
    z = MLP((16, 4), name="context_encoder")(ops.transpose(context, (0, 2, 1)))
    relations = TripleRelation(
        (12, 4),
        other_weight=1 / 26,
        per_feature=True,
        bias_initializer=spread_biases(),
        name="reasoner",
    )([context, candidates, z])
    relations = keras.layers.Rescaling(1 / 6, name="per_line")(relations)
    logits = ops.squeeze(MLP((128, 1), name="scorer")(relations), -1)
    rules = None
    if rule_bits:
        rules = MLP((64, rule_bits), name="rule_head")(ops.mean(relations, axis=1))
    return seen.finish("len_compact", logits, rules)
