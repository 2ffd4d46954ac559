// The ops of torchvision.
#include "isotrace/tracer/ops/vision.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

Result DeformConv2d(const Call& c) {
  // The sizes tell both.
  c.Ignore({"groups", "offset_groups"});
  const auto pair = [&](const std::string& name) {
    return Dims{c.integer(name + "_h"), c.integer(name + "_w")};
  };
  const Tensor mask = c.tensor("mask");
  return deform_conv2d(c.tensor("input"), c.tensor("offset"), c.tensor("weight"), c.tensor("bias"),
                       pair("stride"), pair("pad"), pair("dilation"),
                       c.boolean("use_mask") ? mask : Tensor());
}

const Family kVision = {
    {"torchvision::nms",
     [](const Call& c) -> Result {
       return nms(c.tensor("dets"), c.tensor("scores"), c.real("iou_threshold"));
     }},
    {"torchvision::roi_align",
     [](const Call& c) -> Result {
       return roi_align(c.tensor("input"), c.tensor("rois"), c.real("spatial_scale"),
                        c.size("pooled_height"), c.size("pooled_width"),
                        c.integer("sampling_ratio"), c.boolean("aligned"));
     }},
    {"torchvision::deform_conv2d", DeformConv2d},
};

}  // namespace
}  // namespace isotrace::aten
