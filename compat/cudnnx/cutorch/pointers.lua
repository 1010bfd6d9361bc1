-- `data` and `cdata`, with cutorch's names for the FFI.
local classes = require('cudnnx.cutorch.classes')
local ffi = require('ffi')

ffi.cdef([[
typedef struct CUstream_st *cudaStream_t;
typedef struct cublasContext *cublasHandle_t;
typedef struct THCState THCState;
typedef struct THCStream THCStream;
typedef struct { unsigned short x; } __half;
typedef __half half;
]])

-- The first fields of csrc/tensor/tensor.h's structures.
local STRUCTURES = [[
typedef struct @Storage {
  ELEMENT *data; ptrdiff_t size; int refcount; char flag;
  struct THAllocator *allocator; void *allocatorContext; struct @Storage *view; int device;
} @Storage;
typedef struct @Tensor {
  long *size, *stride; int nDimension;
  @Storage *storage; ptrdiff_t storageOffset; int refcount; char flag;
} @Tensor;
]]

local C_TYPES = { byte = 'unsigned char', long = ffi.sizeof('long') == 8 and 'long' or 'int64_t' }

-- nn passes cdata() to each of its functions, so a tensor gives the same pointer until the next
-- collection, and a steady loop makes no garbage. A pointer keeps its tensor alive.
local pointers = setmetatable({}, { __mode = 'kv' })
local owners = classes.byPointer

local function cdataMethod(name, classOf, class)
  local slot = ffi.typeof(name .. ' **')
  return function(self)
    local pointer = pointers[self]
    if not pointer then
      if classOf(self) ~= class then
        error(('cudnnx: cdata: expected a %s, got %s'):format(name, classes.torch.type(self)), 0)
      end
      pointer = ffi.cast(slot, self)[0]
      pointers[self], owners[pointer] = pointer, self
    end
    return pointer
  end
end

---@param class cudnnx.CudaClass
return function(class)
  local prefix = 'TH' .. class.name:match('^torch%.(.*)Tensor$')
  ffi.cdef((STRUCTURES:gsub('@', prefix):gsub('ELEMENT', C_TYPES[class.type] or class.type)))
  local ofTensor = cdataMethod(prefix .. 'Tensor', classes.of, class)
  local ofStorage = cdataMethod(prefix .. 'Storage', classes.ofStorage, class)
  class.methods.cdata, class.storageMethods.cdata = ofTensor, ofStorage

  function class.methods:data()
    local tensor = ofTensor(self)
    return tensor.storage ~= nil and tensor.storage.data + tensor.storageOffset or nil
  end

  function class.storageMethods:data()
    return ofStorage(self).data
  end
end
