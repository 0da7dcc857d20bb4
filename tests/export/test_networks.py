import pytest
import torch

from export.networks.classifiers import GradeClassifier
from export.networks.detector import AttentionFusion, TripletAttention, build_yolo


@pytest.mark.parametrize(
    ("triplet", "afm", "published"),
    [
        (False, False, 3_005_843),
        (True, False, 3_006_143),
        (False, True, 3_110_019),
        (True, True, 3_110_319),
    ],
)
def test_parameter_counts_are_the_paper_s(triplet, afm, published):
    fused = build_yolo(triplet=triplet, afm=afm).fuse(verbose=False)
    assert sum(parameter.numel() for parameter in fused.parameters()) == published


def test_triplet_attention_equals_three_turned_branches():
    torch.manual_seed(0)
    attention, features = TripletAttention().eval(), torch.randn(2, 5, 6, 7)

    def branch(gate):
        turned = features.movedim(gate.axis, 1)
        pooled = torch.cat([turned.amax(1, keepdim=True), turned.mean(1, keepdim=True)], 1)
        return (turned * gate.norm(gate.conv(pooled)).sigmoid()).movedim(1, gate.axis)

    assert torch.allclose(attention(features), sum(map(branch, attention.gates)) / 3, atol=1e-6)


def test_fusion_gives_each_input_a_weighted_share_of_the_other():
    fusion = AttentionFusion(resampled_width=4, lateral_width=4)
    fusion.align.forward = lambda features: features
    fusion.attention.forward = lambda joined: joined / 10
    fused = fusion([torch.full((1, 4, 2, 2), 2.0), torch.full((1, 4, 2, 2), 3.0)])
    assert fused[0, :, 0, 0].tolist() == pytest.approx([2 + 3 * 0.3] * 4 + [3 + 2 * 0.2] * 4)


@pytest.mark.parametrize("backbone", ["vit_tiny_patch16_224", "resnet10t"])
def test_the_forward_heat_map_is_grad_cam_for_the_worst_grade(backbone):
    torch.manual_seed(0)
    model = GradeClassifier(backbone, 96, 3, pretrained=False).eval()
    torch.nn.init.normal_(model.head.weight)
    pictures = torch.randint(0, 256, (2, 96, 96, 3), dtype=torch.uint8)
    features = model.features(pictures)
    (gradients,) = torch.autograd.grad(model.head(features.mean(1))[:, -1].sum(), features)
    grad_cam = (features * gradients.mean(1, keepdim=True)).sum(-1)
    places = features.shape[1]
    assert torch.allclose(model.logits_and_cam(pictures)[1], grad_cam * places, atol=1e-3)
