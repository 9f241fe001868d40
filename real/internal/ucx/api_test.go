package ucx

import (
	"fmt"
	"testing"

	"github.com/collsim/collsim/real/internal/rig"
)

func TestOffsetsAndConstantsAreThoseOfTheHeaders(t *testing.T) {
	values := map[string]int{
		"UCP_PARAM_FIELD_FEATURES": paramsFeaturesBit, "UCP_FEATURE_TAG": featureTag, "UCP_FEATURE_WAKEUP": featureWakeup,
		"UCP_WORKER_PARAM_FIELD_THREAD_MODE": workerThreadModeBit, "UCS_THREAD_MODE_SERIALIZED": threadSerialized,
		"UCP_EP_PARAM_FIELD_REMOTE_ADDRESS": endpointAddressBit, "UCP_OP_ATTR_FIELD_MEMORY_TYPE": requestMemoryTypeBit,
		"UCS_MEMORY_TYPE_HOST": memoryHost, "UCS_MEMORY_TYPE_CUDA": memoryCUDA,
		"UCP_ATTR_FIELD_MEMORY_TYPES":    contextMemoryTypesBit,
		"UCS_OK":                         statusOK,
		"UCS_INPROGRESS":                 statusInProgress,
		"UCS_ERR_BUSY":                   statusBusy,
		"UCS_ERR_LAST":                   statusLast,
		"UCP_EP_PARAM_FIELD_ERR_HANDLER": endpointHandlerBit,
		"sizeof(ucs_status_t)":           1, "sizeof(ucp_tag_t)": 8, "UCP_API_MAJOR": apiMajor,
		fmt.Sprint("UCP_API_MINOR >= ", apiMinor): 1,
	}
	for _, f := range []struct {
		in, name     string
		offset, size int
	}{
		{"ucp_params_t", "field_mask", fieldMask, 8}, {"ucp_params_t", "features", paramsFeatures, 8},
		{"ucp_worker_params_t", "field_mask", fieldMask, 8}, {"ucp_worker_params_t", "thread_mode", workerThreadMode, 4},
		{"ucp_ep_params_t", "field_mask", fieldMask, 8}, {"ucp_ep_params_t", "address", endpointAddress, 8},
		{"ucp_ep_params_t", "err_handler.cb", endpointHandler, 8},
		{"ucp_request_param_t", "op_attr_mask", fieldMask, 4}, {"ucp_request_param_t", "memory_type", requestMemoryType, 4},
		{"ucp_context_attr_t", "field_mask", fieldMask, 8}, {"ucp_context_attr_t", "memory_types", contextMemoryTypes, 8},
	} {
		values[fmt.Sprintf("offsetof(%s, %s)", f.in, f.name)] = f.offset
		values[fmt.Sprintf("sizeof(((%s *)0)->%s)", f.in, f.name)] = f.size
		values[fmt.Sprintf("sizeof(%s) <= %d", f.in, out)] = 1
	}
	rig.EachUCX(t, func(t *testing.T, u rig.UCX) { rig.Assert(t, u.Headers, "ucp/api/ucp.h", values) })
}
