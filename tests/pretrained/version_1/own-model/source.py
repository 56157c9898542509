from gate_size import GATES
from torch import nn

from qgit_lib.questions.models.to_the_point import ToThePoint


class HalfGate(ToThePoint):
    def relation_layers(self, width):
        return super().relation_layers(width) | {"W_g": nn.Linear(2 * width, GATES)}
