"""The Logic Embedding Network of the FRAR paper (section 3.2), with one stream or two."""

import math

import keras
from keras import ops

from keras_relational.layers import MLP, PanelEncoder, TripleRelation
from keras_relational.layers.base import Tensor
from keras_relational.models import perception

#: What ends the names of each stream's layers.
_ONE, _TWO = ("",), ("_first", "_second")


def build(size: str, rule_bits: int, attribute_bits: int, two_streams: bool = False) -> keras.Model:
    """See `keras_relational.models.build`. T-LEN joins two streams' sums before the scorer."""
    name, streams = (f"t_len_{size}", _TWO) if two_streams else (f"len_{size}", _ONE)
    return (_paper if size == "paper" else _compact)(name, streams, rule_bits, attribute_bits)


def _paper(name: str, streams: tuple[str, ...], rule_bits: int, attribute_bits: int) -> keras.Model:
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

    def embed(panels: Tensor) -> Tensor:
        return _join([encoder(f"encoder{x}", stack_panels=False)(panels) for x in streams])

    embedded, sums = perception.perceive(embed, attribute_bits), []
    for stream, context, candidates in _share_out(streams, embedded.context, embedded.candidates):
        z = encoder(f"context_encoder{stream}", stack_panels=True)(embedded.inputs["context"])
        reasoner = TripleRelation(
            (1024, 768, 512, 512), normalization="batch", dropout=0.5, name=f"reasoner{stream}"
        )
        sums.append(reasoner([context, candidates, z]))
    relations = _join(sums)
    logits = ops.squeeze(head("scorer", 256, 256, 1)(relations), -1)
    rules = head("rule_head", 256, rule_bits)(ops.sum(relations, axis=1)) if rule_bits else None
    return embedded.finish(name, logits, rules)


def _compact(
    name: str, streams: tuple[str, ...], rule_bits: int, attribute_bits: int
) -> keras.Model:
    """Relates each feature on its own. Its z is that feature's values in the context.

    Two streams have half of the features each, and narrower encoders.
    """

    def embed(panels: Tensor) -> Tensor:
        each = math.ceil(max(perception.COMPACT_FEATURES, attribute_bits) / len(streams))
        width = 32 if streams == _ONE else 24
        encoders = (perception.compact_encoder(each, None, width, f"encoder{x}") for x in streams)
        return _join([encoder(panels) for encoder in encoders])

    embedded, sums = perception.perceive_features(embed, attribute_bits), []
    centre = keras.layers.Rescaling(2, -1, name="centre")
    centred = centre(embedded.context), centre(embedded.candidates)
    for stream, context, candidates in _share_out(streams, *centred):
        z = MLP((16, 4), name=f"context_encoder{stream}")(ops.transpose(context, (0, 2, 1)))
        reasoner = TripleRelation(
            (12, 4),
            other_weight=1 / 26,
            per_feature=True,
            bias_initializer=perception.spread_biases(),
            name=f"reasoner{stream}",
        )
        sums.append(reasoner([context, candidates, z]))
    relations = keras.layers.Rescaling(1 / 6, name="per_line")(_join(sums))
    logits = ops.squeeze(MLP((128, 1), name="scorer")(relations), -1)
    rules = None
    if rule_bits:
        rules = MLP((64, rule_bits), name="rule_head")(ops.mean(relations, axis=1))
    return embedded.finish(name, logits, rules)


def _join(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else keras.layers.Concatenate()(parts)


def _share_out(
    streams: tuple[str, ...], context: Tensor, candidates: Tensor
) -> list[tuple[str, Tensor, Tensor]]:
    """Gives each stream the features that its own encoder made."""
    if len(streams) == 1:
        return [(streams[0], context, candidates)]
    parts = (ops.split(x, len(streams), axis=-1) for x in (context, candidates))
    return list(zip(streams, *parts, strict=True))
