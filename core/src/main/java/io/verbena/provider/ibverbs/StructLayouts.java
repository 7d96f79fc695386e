package io.verbena.provider.ibverbs;

import io.verbena.internal.linux.Linux;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/** The sizes and offsets of libibverbs' structs. A test checks each with a C compiler, for both architectures. */
final class StructLayouts {
    /** A {@code pthread_mutex_t} is this much larger on AArch64 than on x86-64. */
    static final long MUTEX_GROWTH = Linux.IS_X86 ? 0 : 8;

    /** The C name of a struct or a member. */
    @Retention(RetentionPolicy.RUNTIME)
    @interface C {
        String value();

        boolean followsMutex() default false;
    }

    private StructLayouts() {}

    @C("ibv_device")
    static final class Device {
        static final @C("transport_type") long TRANSPORT = 20;
        static final @C("name") long NAME = 24;
    }

    @C("ibv_context")
    static final class Context {
        static final @C("device") long DEVICE = 0;
        static final @C("ops.alloc_mw") long ALLOCATE_WINDOW = 64;
        static final @C("ops.dealloc_mw") long FREE_WINDOW = 80;
        static final @C("ops.poll_cq") long POLL_CQ = 96;
        static final @C("ops.req_notify_cq") long REQUEST_NOTIFY = 104;
        static final @C("ops.post_srq_recv") long POST_SHARED_RECEIVE = 168;
        static final @C("ops.post_send") long POST_SEND = 208;
        static final @C("ops.post_recv") long POST_RECEIVE = 216;
        static final @C("async_fd") long ASYNC_DESCRIPTOR = 268;
        static final @C(value = "abi_compat", followsMutex = true) long ABI_COMPAT = 320 + MUTEX_GROWTH;
    }

    @C("verbs_context")
    static final class ExtendedContext {
        static final @C("create_cq_ex") long CREATE_CQ = 200;
        static final @C("query_device_ex") long QUERY_DEVICE = 216;
        static final @C("sz") long OWN_SIZE = 312;
        static final @C("context") long CONTEXT = 320;
    }

    @C("ibv_device_attr_ex")
    static final class DeviceAttributes {
        static final long SIZE = 400;
        static final @C("orig_attr.max_mr_size") long MAX_REGION_BYTES = 80;
        static final @C("orig_attr.vendor_id") long VENDOR = 96;
        static final @C("orig_attr.max_qp") long MAX_QUEUE_PAIRS = 108;
        static final @C("orig_attr.max_qp_wr") long MAX_QUEUE_DEPTH = 112;
        static final @C("orig_attr.device_cap_flags") long FLAGS = 116;
        static final @C("orig_attr.max_sge") long MAX_PIECES = 120;
        static final @C("orig_attr.max_sge_rd") long MAX_READ_PIECES = 124;
        static final @C("orig_attr.max_cq") long MAX_CQS = 128;
        static final @C("orig_attr.max_cqe") long MAX_CQ_CAPACITY = 132;
        static final @C("orig_attr.max_mr") long MAX_REGIONS = 136;
        static final @C("orig_attr.max_pd") long MAX_DOMAINS = 140;
        static final @C("orig_attr.max_qp_rd_atom") long MAX_RESPONDER_READS = 144;
        static final @C("orig_attr.max_qp_init_rd_atom") long MAX_REQUESTER_READS = 156;
        static final @C("orig_attr.atomic_cap") long ATOMICS = 164;
        static final @C("orig_attr.max_mw") long MAX_WINDOWS = 176;
        static final @C("orig_attr.max_ah") long MAX_ADDRESS_HANDLES = 200;
        static final @C("orig_attr.max_srq") long MAX_SRQS = 212;
        static final @C("orig_attr.max_srq_wr") long MAX_SRQ_DEPTH = 216;
        static final @C("orig_attr.max_srq_sge") long MAX_SRQ_PIECES = 220;
        static final @C("orig_attr.max_pkeys") long MAX_PARTITION_KEYS = 224;
        static final @C("orig_attr.phys_port_cnt") long PORTS = 227;
        static final @C("completion_timestamp_mask") long TIMESTAMP_MASK = 264;
        static final @C("hca_core_clock") long CLOCK_KILOHERTZ = 272;
    }

    @C("ibv_port_attr")
    static final class PortAttributes {
        static final @C("state") long STATE = 0;
        static final @C("active_mtu") long ACTIVE_MTU = 8;
        static final @C("gid_tbl_len") long GID_TABLE_LENGTH = 12;
        static final @C("max_msg_sz") long MAX_MESSAGE_BYTES = 20;
        static final @C("lid") long LID = 34;
        static final @C("link_layer") long LINK_LAYER = 46;
        static final @C("flags") long FLAGS = 47;
    }

    @C("ibv_gid_entry")
    static final class GidSlot {
        static final long SIZE = 32;
        static final @C("gid_type") long TYPE = 24;
    }

    @C("ibv_async_event")
    static final class Event {
        static final long SIZE = 16;
        static final @C("element") long ELEMENT = 0;
        static final @C("event_type") long TYPE = 8;
    }

    @C("ibv_mr")
    static final class MemoryRegion {
        static final @C("lkey") long LOCAL_KEY = 36;
        static final @C("rkey") long REMOTE_KEY = 40;
    }

    @C("ibv_mw")
    static final class Window {
        static final @C("rkey") long KEY = 16;
    }

    @C("ibv_comp_channel")
    static final class Channel {
        static final @C("fd") long DESCRIPTOR = 8;
    }

    @C("ibv_wc")
    static final class Wc {
        static final long SIZE = 48;
        static final @C("wr_id") long TAG = 0;
        static final @C("status") long STATUS = 8;
        static final @C("opcode") long OPCODE = 12;
        static final @C("vendor_err") long VENDOR_ERROR = 16;
        static final @C("byte_len") long LENGTH = 20;
        static final @C("imm_data") long IMMEDIATE = 24;
        static final @C("qp_num") long QUEUE_PAIR = 28;
        static final @C("src_qp") long SOURCE_QUEUE_PAIR = 32;
        static final @C("wc_flags") long FLAGS = 36;
        static final @C("slid") long SOURCE_LID = 42;
        static final @C("sl") long SERVICE_LEVEL = 44;
    }

    @C("ibv_cq_init_attr_ex")
    static final class ExtendedCqInit {
        static final long SIZE = 56;
        static final @C("cqe") long CAPACITY = 0;
        static final @C("channel") long CHANNEL = 16;
        static final @C("wc_flags") long FIELDS = 32;
    }

    @C("ibv_cq_ex")
    static final class ExtendedCq {
        static final @C(value = "status", followsMutex = true) long STATUS = 132 + MUTEX_GROWTH;
        static final @C(value = "wr_id", followsMutex = true) long TAG = 136 + MUTEX_GROWTH;
        static final @C(value = "start_poll", followsMutex = true) long START_POLL = 144 + MUTEX_GROWTH;
        static final @C(value = "end_poll", followsMutex = true) long END_POLL = 160 + MUTEX_GROWTH;
        static final @C(value = "read_opcode", followsMutex = true) long READ_OPCODE = 168 + MUTEX_GROWTH;
        static final @C(value = "read_vendor_err", followsMutex = true) long READ_VENDOR_ERROR = 176 + MUTEX_GROWTH;
        static final @C(value = "read_byte_len", followsMutex = true) long READ_LENGTH = 184 + MUTEX_GROWTH;
        static final @C(value = "read_imm_data", followsMutex = true) long READ_IMMEDIATE = 192 + MUTEX_GROWTH;
        static final @C(value = "read_qp_num", followsMutex = true) long READ_QUEUE_PAIR = 200 + MUTEX_GROWTH;
        static final @C(value = "read_src_qp", followsMutex = true) long READ_SOURCE_QUEUE_PAIR = 208 + MUTEX_GROWTH;
        static final @C(value = "read_wc_flags", followsMutex = true) long READ_FLAGS = 216 + MUTEX_GROWTH;
        static final @C(value = "read_slid", followsMutex = true) long READ_SOURCE_LID = 224 + MUTEX_GROWTH;
        static final @C(value = "read_sl", followsMutex = true) long READ_SERVICE_LEVEL = 232 + MUTEX_GROWTH;
        static final @C(value = "read_completion_ts", followsMutex = true) long READ_TIMESTAMP = 248 + MUTEX_GROWTH;
    }

    @C("ibv_ah_attr")
    static final class AddressAttributes {
        static final long SIZE = 32;
        static final @C("grh.dgid") long GID = 0;
        static final @C("grh.flow_label") long FLOW_LABEL = 16;
        static final @C("grh.sgid_index") long GID_INDEX = 20;
        static final @C("grh.hop_limit") long HOP_LIMIT = 21;
        static final @C("grh.traffic_class") long TRAFFIC_CLASS = 22;
        static final @C("dlid") long LID = 24;
        static final @C("sl") long SERVICE_LEVEL = 26;
        static final @C("is_global") long IS_GLOBAL = 29;
        static final @C("port_num") long PORT = 30;
    }

    @C("ibv_srq_init_attr")
    static final class SrqInit {
        static final long SIZE = 24;
        static final @C("attr.max_wr") long DEPTH = 8;
        static final @C("attr.max_sge") long PIECES = 12;
    }

    @C("ibv_srq_attr")
    static final class SrqAttributes {
        static final long SIZE = 12;
        static final @C("srq_limit") long LIMIT = 8;
    }

    @C("ibv_qp")
    static final class Qp {
        static final @C("qp_num") long NUMBER = 52;
    }

    @C("ibv_qp_init_attr")
    static final class QpInit {
        static final long SIZE = 64;
        static final @C("send_cq") long SEND_CQ = 8;
        static final @C("recv_cq") long RECEIVE_CQ = 16;
        static final @C("srq") long SRQ = 24;
        static final @C("cap.max_send_wr") long SEND_DEPTH = 32;
        static final @C("cap.max_recv_wr") long RECEIVE_DEPTH = 36;
        static final @C("cap.max_send_sge") long SEND_PIECES = 40;
        static final @C("cap.max_recv_sge") long RECEIVE_PIECES = 44;
        static final @C("cap.max_inline_data") long INLINE_BYTES = 48;
        static final @C("qp_type") long TYPE = 52;
    }

    @C("ibv_qp_attr")
    static final class QpAttributes {
        static final long SIZE = 144;
        static final @C("qp_state") long STATE = 0;
        static final @C("path_mtu") long PATH_MTU = 8;
        static final @C("qkey") long QUEUE_KEY = 16;
        static final @C("rq_psn") long RECEIVE_PSN = 20;
        static final @C("sq_psn") long SEND_PSN = 24;
        static final @C("dest_qp_num") long DESTINATION = 28;
        static final @C("qp_access_flags") long ACCESS = 32;
        static final @C("ah_attr") long ROUTE = 56;
        static final @C("pkey_index") long PARTITION_KEY_INDEX = 120;
        static final @C("en_sqd_async_notify") long NOTIFY_DRAINED = 124;
        static final @C("max_rd_atomic") long REQUESTER_READS = 126;
        static final @C("max_dest_rd_atomic") long RESPONDER_READS = 127;
        static final @C("min_rnr_timer") long MIN_RNR_TIMER = 128;
        static final @C("port_num") long PORT = 129;
        static final @C("timeout") long TIMEOUT = 130;
        static final @C("retry_cnt") long RETRY_COUNT = 131;
        static final @C("rnr_retry") long RNR_RETRY_COUNT = 132;
    }

    @C("ibv_sge")
    static final class Sge {
        static final long SIZE = 16;
        static final @C("addr") long ADDRESS = 0;
        static final @C("length") long LENGTH = 8;
        static final @C("lkey") long KEY = 12;
    }

    @C("ibv_recv_wr")
    static final class ReceiveWr {
        static final long SIZE = 32;
        static final @C("wr_id") long TAG = 0;
        static final @C("next") long NEXT = 8;
        static final @C("sg_list") long PIECES = 16;
        static final @C("num_sge") long PIECE_COUNT = 24;
    }

    @C("ibv_send_wr")
    static final class SendWr {
        static final long SIZE = 128;
        static final @C("wr_id") long TAG = 0;
        static final @C("next") long NEXT = 8;
        static final @C("sg_list") long PIECES = 16;
        static final @C("num_sge") long PIECE_COUNT = 24;
        static final @C("opcode") long OPERATION = 28;
        static final @C("send_flags") long FLAGS = 32;
        static final @C("imm_data") long IMMEDIATE = 36;
        static final @C("wr.rdma.remote_addr") long REMOTE_ADDRESS = 40;
        static final @C("wr.rdma.rkey") long REMOTE_KEY = 48;
        static final @C("wr.atomic.compare_add") long COMPARE_OR_ADD = 48;
        static final @C("wr.atomic.swap") long SWAP = 56;
        static final @C("wr.atomic.rkey") long ATOMIC_KEY = 64;
        static final @C("wr.ud.ah") long ADDRESS_HANDLE = 40;
        static final @C("wr.ud.remote_qpn") long REMOTE_QUEUE_PAIR = 48;
        static final @C("wr.ud.remote_qkey") long QUEUE_KEY = 52;
        static final @C("bind_mw.mw") long WINDOW = 80;
        static final @C("bind_mw.rkey") long WINDOW_KEY = 88;
        static final @C("bind_mw.bind_info.mr") long WINDOW_REGION = 96;
        static final @C("bind_mw.bind_info.addr") long WINDOW_ADDRESS = 104;
        static final @C("bind_mw.bind_info.length") long WINDOW_LENGTH = 112;
        static final @C("bind_mw.bind_info.mw_access_flags") long WINDOW_ACCESS = 120;
    }
}
