package io.verbena.examples.brpc;

import static io.verbena.examples.brpc.BaiduStdMessage.CORRELATION_ID;
import static io.verbena.examples.brpc.BaiduStdMessage.REQUEST;
import static io.verbena.examples.brpc.BaiduStdMessage.RESPONSE;
import static io.verbena.examples.brpc.BaiduStdMessage.bytesIn;
import static io.verbena.examples.brpc.BaiduStdMessage.fields;
import static io.verbena.examples.brpc.BaiduStdMessage.meta;
import static io.verbena.examples.brpc.BaiduStdMessage.number;
import static io.verbena.examples.brpc.BaiduStdMessage.numberIn;
import static io.verbena.examples.brpc.BaiduStdMessage.text;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.Hello;
import io.verbena.stream.StreamChannel;
import io.verbena.stream.StreamOptions;
import io.verbena.transport.Context;
import java.io.IOException;
import java.util.Random;

/** Calls brpc's {@code rdma_performance} server over RDMA, and has it echo attachments of up to 3 MB. */
public final class BrpcClient {
    private BrpcClient() {}

    /** Takes the server's host and port. Set {@code VERBENA_DEVICE=udp} on a host without a NIC. */
    public static void main(String[] arguments) throws IOException {

        try (Context context = Context.open();
                BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open(context, StreamOptions.defaults());
                StreamChannel server = endpoint.connect(arguments[0], Integer.parseInt(arguments[1]), Hello.BRPC)) {
            server.setReadTimeout(context.options().connectTimeout());
            long calls = 0;
            for (int size : new int[] {0, 1, 100, 8_000, 9_000, 100_000, 3_000_000}) {
                byte[] attachment = new byte[size];
                new Random(size).nextBytes(attachment);
                ByteString sent = ByteString.copyFrom(attachment);
                if (!echo(server, ++calls, sent).equals(sent))
                    throw new IOException("An attachment came back changed.");
            }
            System.out.println(
                    calls + " calls were answered by " + server.path().device());
        }
    }

    private static ByteString echo(StreamChannel server, long id, ByteString attachment) throws IOException {
        UnknownFieldSet method = fields(text("test.PerfTestService"), text("Test"));
        UnknownFieldSet echoAttachment = fields(number(1));
        new BaiduStdMessage(meta(REQUEST, method, id), echoAttachment, attachment).write(server.outputStream());

        BaiduStdMessage response = BaiduStdMessage.read(server.inputStream());
        if (response == null || numberIn(response.meta(), CORRELATION_ID) != id)
            throw new IOException("The server has not answered this call.");
        UnknownFieldSet error = UnknownFieldSet.parseFrom(bytesIn(response.meta(), RESPONSE));
        if (numberIn(error, 1) != 0)
            throw new IOException("The call has failed with brpc's error " + numberIn(error, 1) + ".");
        return response.attachment();
    }
}
