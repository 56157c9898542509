from lab.sizes import GATES
from torch import nn

from qgit_lib.questions.models.to_the_point import ToThePoint


class Capped(ToThePoint):
    own_settings = {"cap": 1.0}

    def relation_layers(self, width):
        cap = self.own_settings["cap"]
        gate = nn.Sequential(nn.Linear(2 * width, GATES), nn.Hardtanh(-cap, cap))
        return super().relation_layers(width) | {"W_g": gate}
