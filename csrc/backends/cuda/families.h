/* Every family of kernels. Each has `void cx_list_NAME_kernels(cx_variants *list)`, which adds all
 * the instantiations that its launcher can ask for. Define CX_FAMILY(name), then include this. */
CX_FAMILY(depthwise)
CX_FAMILY(nn_pool)
CX_FAMILY(map)
CX_FAMILY(sort)
CX_FAMILY(scan)
CX_FAMILY(index)
CX_FAMILY(mask)
CX_FAMILY(epilogue)
CX_FAMILY(reduce)
CX_FAMILY(loss)
CX_FAMILY(samples)
CX_FAMILY(softmax)
CX_FAMILY(resample)
CX_FAMILY(random)
CX_FAMILY(sleep)
CX_FAMILY(sequence)
#undef CX_FAMILY
