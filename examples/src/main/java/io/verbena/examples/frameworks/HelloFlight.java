package io.verbena.examples.frameworks;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.grpc.ManagedChannel;
import io.grpc.netty.NettyChannelBuilder;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.verbena.netty.VerbenaIoHandler;
import io.verbena.netty.VerbenaServerSocketChannel;
import io.verbena.netty.VerbenaSocketChannel;
import java.io.IOException;
import org.apache.arrow.flight.CallOptions;
import org.apache.arrow.flight.FlightClient;
import org.apache.arrow.flight.FlightGrpcUtils;
import org.apache.arrow.flight.FlightProducer;
import org.apache.arrow.flight.FlightServer;
import org.apache.arrow.flight.FlightStream;
import org.apache.arrow.flight.Location;
import org.apache.arrow.flight.NoOpFlightProducer;
import org.apache.arrow.flight.Ticket;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;

/** A server and a client of Arrow Flight. The argument is a name of this host. */
public final class HelloFlight {
    private static final int ROWS = 1_000_000;

    private HelloFlight() {}

    public static void main(String[] arguments) throws Exception {
        try (BufferAllocator allocator = new RootAllocator()) {
            EventLoopGroup group = new MultiThreadIoEventLoopGroup(2, VerbenaIoHandler.newFactory());
            Location location = Location.forGrpcInsecure("0.0.0.0", 0);
            try (FlightServer server = serve(allocator, location, new Numbers(allocator), group);
                    FlightClient client = connect(allocator, arguments[0], server.getPort(), group)) {
                System.out.println("The sum is " + sum(client));
            } finally {
                group.shutdownGracefully(0, 10, SECONDS).sync();
            }
        }
    }

    private static FlightServer serve(
            BufferAllocator allocator, Location location, FlightProducer producer, EventLoopGroup group)
            throws IOException {
        return FlightServer.builder(allocator, location, producer)
                .transportHint("netty.channelType", VerbenaServerSocketChannel.class)
                .transportHint("netty.bossEventLoopGroup", group)
                .transportHint("netty.workerEventLoopGroup", group)
                .build()
                .start();
    }

    private static FlightClient connect(BufferAllocator allocator, String host, int port, EventLoopGroup group) {
        ManagedChannel channel = NettyChannelBuilder.forAddress(host, port)
                .channelType(VerbenaSocketChannel.class)
                .eventLoopGroup(group)
                .maxInboundMessageSize(Integer.MAX_VALUE)
                .usePlaintext()
                .build();
        return FlightGrpcUtils.createFlightClient(allocator, channel);
    }

    private static long sum(FlightClient client) throws Exception {
        long sum = 0;
        try (FlightStream stream = client.getStream(new Ticket(new byte[0]), CallOptions.timeout(30, SECONDS))) {
            while (stream.next()) {
                var numbers = (BigIntVector) stream.getRoot().getVector(0);
                for (int row = 0; row < numbers.getValueCount(); row++) sum += numbers.get(row);
            }
        }
        return sum;
    }

    /** Answers every ticket with one batch of the numbers from 1 to {@link #ROWS}. */
    private static final class Numbers extends NoOpFlightProducer {
        private final BufferAllocator allocator;

        Numbers(BufferAllocator allocator) {
            this.allocator = allocator;
        }

        @Override
        public void getStream(CallContext call, Ticket ticket, ServerStreamListener listener) {
            var numbers = new BigIntVector("number", allocator);
            try (VectorSchemaRoot batch = VectorSchemaRoot.of(numbers)) {
                for (int row = 0; row < ROWS; row++) numbers.setSafe(row, row + 1L);
                batch.setRowCount(ROWS);
                listener.start(batch);
                listener.putNext();
            }
            listener.completed();
        }
    }
}
