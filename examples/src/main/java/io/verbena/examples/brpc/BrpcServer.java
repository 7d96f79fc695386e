package io.verbena.examples.brpc;

import static io.verbena.examples.brpc.BaiduStdMessage.CORRELATION_ID;
import static io.verbena.examples.brpc.BaiduStdMessage.RESPONSE;
import static io.verbena.examples.brpc.BaiduStdMessage.fields;
import static io.verbena.examples.brpc.BaiduStdMessage.meta;
import static io.verbena.examples.brpc.BaiduStdMessage.number;
import static io.verbena.examples.brpc.BaiduStdMessage.numberIn;
import static io.verbena.examples.brpc.BaiduStdMessage.text;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.ServerStreamChannel;
import io.verbena.stream.StreamChannel;
import java.io.IOException;
import java.net.InetSocketAddress;

/** Stands in for brpc's {@code rdma_performance} server, for one client. A listener takes brpc's hello without being told. */
public final class BrpcServer {
    private BrpcServer() {}

    /** Takes the host and port to listen on. */
    public static void main(String[] arguments) throws IOException {
        try (BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open();
                ServerStreamChannel listener =
                        endpoint.listen(new InetSocketAddress(arguments[0], Integer.parseInt(arguments[1])))) {
            System.out.println("listening on port " + listener.address().getPort());
            try (StreamChannel client = listener.accept()) {
                System.out.println("path: " + client.path().device());
                long calls = 0;
                while (answer(client)) calls++;
                System.out.println(calls + " calls");
            }
        }
    }

    /** Returns false once the client has closed. */
    private static boolean answer(StreamChannel client) throws IOException {
        BaiduStdMessage request = BaiduStdMessage.read(client.inputStream());
        if (request == null) return false;
        boolean wantsEcho = numberIn(request.body(), 1) != 0;
        UnknownFieldSet success = meta(RESPONSE, fields(number(0)), numberIn(request.meta(), CORRELATION_ID));
        UnknownFieldSet cpuUsage = fields(text(""));
        new BaiduStdMessage(success, cpuUsage, wantsEcho ? request.attachment() : ByteString.EMPTY)
                .write(client.outputStream());
        return true;
    }
}
