// NVTX's C interface, as calls that do nothing. NVIDIA's wheels lack it.
#pragma once

#include <stdint.h>
#include <wchar.h>

#define NVTX_VERSION 3
#define NVTX_EVENT_ATTRIB_STRUCT_SIZE ((uint16_t)sizeof(nvtxEventAttributes_t))

typedef uint64_t nvtxRangeId_t;
typedef struct nvtxDomain* nvtxDomainHandle_t;
typedef struct nvtxString* nvtxStringHandle_t;
typedef enum { NVTX_COLOR_UNKNOWN, NVTX_COLOR_ARGB } nvtxColorType_t;
typedef enum { NVTX_MESSAGE_UNKNOWN, NVTX_MESSAGE_TYPE_ASCII, NVTX_MESSAGE_TYPE_UNICODE, NVTX_MESSAGE_TYPE_REGISTERED } nvtxMessageType_t;
typedef enum {
    NVTX_PAYLOAD_UNKNOWN, NVTX_PAYLOAD_TYPE_UNSIGNED_INT64, NVTX_PAYLOAD_TYPE_INT64, NVTX_PAYLOAD_TYPE_DOUBLE,
    NVTX_PAYLOAD_TYPE_UNSIGNED_INT32, NVTX_PAYLOAD_TYPE_INT32, NVTX_PAYLOAD_TYPE_FLOAT,
} nvtxPayloadType_t;

typedef struct {
    uint16_t version, size;
    uint32_t category;
    int32_t colorType;
    uint32_t color;
    int32_t payloadType, reserved0;
    union { uint64_t ullValue; int64_t llValue; double dValue; uint32_t uiValue; int32_t iValue; float fValue; } payload;
    int32_t messageType;
    union { const char* ascii; const wchar_t* unicode; nvtxStringHandle_t registered; } message;
} nvtxEventAttributes_t;

#define NVTX_NO_OP(type, name, ...) static inline type name(__VA_ARGS__) { return (type)0; }
#define NVTX_TEXT_NO_OPS(type, name, ...) \
    NVTX_NO_OP(type, name##A, __VA_ARGS__ const char* text) NVTX_NO_OP(type, name##W, __VA_ARGS__ const wchar_t* text)
#define NVTX_EVENT_NO_OPS(type, name)                                       \
    NVTX_TEXT_NO_OPS(type, nvtx##name, )                                    \
    NVTX_NO_OP(type, nvtx##name##Ex, const nvtxEventAttributes_t* event)    \
    NVTX_NO_OP(type, nvtxDomain##name##Ex, nvtxDomainHandle_t domain, const nvtxEventAttributes_t* event)

NVTX_EVENT_NO_OPS(int, Mark)
NVTX_EVENT_NO_OPS(int, RangePush)
NVTX_EVENT_NO_OPS(nvtxRangeId_t, RangeStart)
NVTX_TEXT_NO_OPS(int, nvtxNameCategory, uint32_t category, )
NVTX_TEXT_NO_OPS(int, nvtxNameOsThread, uint32_t thread, )
NVTX_TEXT_NO_OPS(int, nvtxDomainNameCategory, nvtxDomainHandle_t domain, uint32_t category, )
NVTX_TEXT_NO_OPS(nvtxDomainHandle_t, nvtxDomainCreate, )
NVTX_TEXT_NO_OPS(nvtxStringHandle_t, nvtxDomainRegisterString, nvtxDomainHandle_t domain, )
NVTX_NO_OP(int, nvtxInitialize, const void* reserved)
NVTX_NO_OP(int, nvtxRangePop, void)
NVTX_NO_OP(int, nvtxRangeEnd, nvtxRangeId_t range)
NVTX_NO_OP(int, nvtxDomainRangePop, nvtxDomainHandle_t domain)
NVTX_NO_OP(int, nvtxDomainRangeEnd, nvtxDomainHandle_t domain, nvtxRangeId_t range)
NVTX_NO_OP(int, nvtxDomainDestroy, nvtxDomainHandle_t domain)

#define nvtxMark nvtxMarkA
#define nvtxRangePush nvtxRangePushA
#define nvtxRangeStart nvtxRangeStartA
#define nvtxNameCategory nvtxNameCategoryA
#define nvtxNameOsThread nvtxNameOsThreadA
