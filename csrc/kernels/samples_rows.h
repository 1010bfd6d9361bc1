/* The layers of samples.cu. Define the macro, then include this list:
 *   CX_SAMPLE_LAYER(name, operands)
 *
 * There are N samples of width W, and the first operand is N x W. Each has two letters.
 *   Its use:    r read   w written   u both   o read, and optional   l labels, as longs
 *   Its size:   1 to 5   N x that many W      a to d   1 to 4 W, for all samples      n   N */
/* clang-format off */
CX_SAMPLE_LAYER(lstm,                        "r1 u4 r4 od od w1 w1")
CX_SAMPLE_LAYER(lstm_gradient,               "r1 r4 r1 r1 r1 w4 w1")
CX_SAMPLE_LAYER(gru,                         "r1 r3 r3 oc oc w1 w5")
CX_SAMPLE_LAYER(gru_gradient,                "r1 r5 w3 w3 w1")
CX_SAMPLE_LAYER(multi_margin,                "r1 ln oa wn")
CX_SAMPLE_LAYER(multi_margin_gradient,       "r1 ln oa w1")
CX_SAMPLE_LAYER(multi_label_margin,          "r1 l1 w1 wn")
CX_SAMPLE_LAYER(multi_label_margin_gradient, "r1 l1 w1 w1")
/* clang-format on */
#undef CX_SAMPLE_LAYER
