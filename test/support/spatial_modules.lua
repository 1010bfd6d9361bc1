-- nn's spatial, temporal and volumetric modules that run on the GPU, each with an input's sizes.
-- Every axis has numbers of its own, so that no two can be exchanged unnoticed.
local nn = require 'nn'

local function unpooling()
  local pooling = nn.SpatialMaxPooling(2, 3, 2, 3)
  return nn.Sequential():add(pooling):add(nn.SpatialMaxUnpooling(pooling))
end

local function evaluating(module)
  module:evaluate()
  return module
end

local trilinear = { odepth = 3, oheight = 2, owidth = 4 }

-- `batchOnly` modules take no lone sample. `types` is for the golden values.
-- Host nn is wrong for depthwise images that are not square, and for even LRN windows.
-- stylua: ignore
return function()
  return {
    { nn.SpatialConvolution(2, 3, 3, 2, 2, 1, 1, 0), { 2, 2, 3, 4 }, types = 'all' },
    { nn.SpatialConvolutionMM(2, 1, 2, 3, 1, 2, 0, 1):noBias(), { 2, 2, 4, 3 } },
    { nn.SpatialDilatedConvolution(1, 2, 3, 2, 2, 1, 1, 0, 1, 2), { 2, 1, 4, 4 } },
    { nn.SpatialFullConvolution(2, 1, 3, 2, 2, 3, 1, 0, 1, 2), { 2, 2, 1, 2 } },
    { nn.SpatialDepthWiseConvolution(2, 3, 2, 2, 2, 2, 1, 1), { 2, 2, 2, 2 } },
    { nn.SpatialSubSampling(2, 3, 2, 1, 2), { 2, 2, 4, 4 } },
    { nn.VolumetricConvolution(1, 2, 1, 2, 3, 2, 1, 3, 0, 0, 1), { 2, 1, 3, 4, 3 } },
    { nn.VolumetricDilatedConvolution(1, 2, 2, 2, 1, 1, 2, 3, 0, 1, 0, 2, 3, 1),
      { 2, 1, 3, 4, 4 } },
    { nn.VolumetricFullConvolution(2, 1, 1, 3, 2, 1, 2, 3, 0, 1, 0, 0, 1, 2), { 2, 2, 2, 1, 1 } },
    { nn.TemporalConvolution(3, 2, 2, 2), { 2, 5, 3 } },
    { nn.TemporalRowConvolution(3, 2, 2), { 2, 5, 3 } },
    { nn.TemporalRowConvolution(2, 3, 1, true), { 2, 2, 5 },
      name = 'TemporalRowConvolution/features-first' },
    { nn.BatchNormalization(3, 1e-3, 0.25), { 4, 3 }, batchOnly = true },
    { nn.SpatialBatchNormalization(2), { 2, 2, 1, 3 }, types = 'all', batchOnly = true },
    { evaluating(nn.SpatialBatchNormalization(2)), { 2, 2, 1, 3 },
      name = 'SpatialBatchNormalization/evaluating', batchOnly = true },
    { nn.VolumetricBatchNormalization(2, nil, nil, false), { 2, 2, 2, 1, 2 }, batchOnly = true },
    { nn.SpatialCrossMapLRN(3, 0.5, 0.75, 2), { 2, 4, 1, 2 } },
    { nn.SpatialCrossMapLRN(17, 8, 0.5, 0), { 1, 10, 1, 2 },
      name = 'SpatialCrossMapLRN/wide' },
    { nn.SpatialAveragePooling(3, 2, 2, 1, 1, 0):ceil(), { 2, 1, 3, 4 } },
    { nn.SpatialAveragePooling(2, 3, 1, 2, 0, 1):setCountExcludePad(), { 2, 1, 4, 3 },
      name = 'SpatialAveragePooling/without-padding' },
    { nn.VolumetricAveragePooling(1, 2, 3, 2, 1, 3), { 2, 1, 3, 3, 3 } },
    { nn.SpatialMaxPooling(3, 2, 2, 1, 1, 0):ceil(), { 2, 2, 3, 4 }, types = 'all' },
    { nn.SpatialMaxPooling(2, 2, 2, 2, 1, 0):ceil(), { 2, 1, 3, 4 }, name = 'MaxPooling/2x2' },
    { nn.SpatialMaxPooling(3, 3, 2, 2, 0, 1), { 2, 1, 4, 6 }, name = 'MaxPooling/3x3' },
    { nn.SpatialDilatedMaxPooling(2, 3, 1, 2, 0, 1, 3, 2), { 2, 1, 5, 5 } },
    { nn.TemporalMaxPooling(3, 2), { 2, 6, 3 } },
    { nn.VolumetricMaxPooling(2, 3, 2, 1, 2, 3, 0, 1, 0):ceil(), { 2, 1, 3, 4, 3 } },
    { nn.VolumetricDilatedMaxPooling(2, 2, 1, 1, 2, 3, 0, 1, 0, 2, 3, 1),
      { 2, 1, 3, 4, 4 } },
    { nn.SpatialAdaptiveMaxPooling(3, 2), { 2, 1, 3, 7 } },
    { nn.SpatialAdaptiveAveragePooling(2, 4), { 2, 1, 3, 5 } },
    { nn.SpatialAdaptiveAveragePooling(7, 1), { 1, 1, 1, 21 }, name = 'AdaptiveAverage/rounding' },
    { nn.SpatialAdaptiveMaxPooling(7, 1), { 1, 1, 1, 21 }, name = 'AdaptiveMax/rounding' },
    { nn.SpatialFractionalMaxPooling(3, 2, 4, 3):fixPoolingRegions(), { 1, 2, 6, 8 } },
    { unpooling(), { 2, 1, 4, 4 },
      name = 'SpatialMaxUnpooling' },
    { nn.SpatialReflectionPadding(2, 1, -1, 0), { 2, 1, 3, 3 } },
    { nn.SpatialReplicationPadding(-1, 2, 0, 1), { 2, 1, 2, 3 } },
    { nn.VolumetricReplicationPadding(1, 0, -1, 1, 0, 2), { 2, 1, 1, 3, 2 } },
    { nn.SpatialUpSamplingNearest(2), { 2, 1, 1, 3 } },
    { nn.SpatialUpSamplingBilinear({ oheight = 3, owidth = 5 }), { 2, 1, 2, 3 } },
    { nn.UpSampling(2, 'nearest'), { 1, 1, 2, 1, 3 },
      name = 'UpSampling/nearest', batchOnly = true },
    { nn.UpSampling(trilinear, 'linear'), { 1, 1, 2, 3, 2 },
      name = 'UpSampling/linear', batchOnly = true },
  }
end
