// Model-written declarations of the little that platform.mm and torch's MPS headers name. Apple's
// own headers are not available on Linux. test_macos_build.py holds these to Apple's metal-cpp.
#pragma once

#include <dispatch/dispatch.h>
#include <objc/NSObject.h>

@interface NSString : NSObject
- (const char*)UTF8String;
@end

@interface NSError : NSObject
- (NSString*)localizedDescription;
@end

@class NSDictionary;

enum MTLLanguageVersion : NSUInteger { MTLLanguageVersion3_1 = 196609 };
enum MTLCommandBufferStatus : NSUInteger { MTLCommandBufferStatusError = 5 };

@protocol MTLBuffer
, MTLCommandBuffer, MTLCommandQueue, MTLComputeCommandEncoder, MTLSharedEvent;
typedef void (^MTLCommandBufferHandler)(id<MTLCommandBuffer>);

@protocol MTLDevice <NSObject>
- (NSString*)name;
- (NSUInteger)maxThreadgroupMemoryLength;
@end

@protocol MTLCommandBuffer <NSObject>
- (void)addCompletedHandler:(MTLCommandBufferHandler)block;
- (MTLCommandBufferStatus)status;
- (NSError*)error;
@end

@interface MTLCompileOptions : NSObject
- (void)setLanguageVersion:(MTLLanguageVersion)version;
- (void)setFastMathEnabled:(BOOL)enabled;
@end
