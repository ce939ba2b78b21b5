from profiling import output_of

RANK = {"RANK": "0", "WORLD_SIZE": "2"}


def test_a_handler_that_calls_the_one_before_it_still_takes_over(tmp_path):
    output = output_of(
        f"""
        import os, signal, time
        from opprof import profiler

        os.environ.update({RANK})
        with profiler.profile(output={str(tmp_path / "run.json")!r}):
            before = signal.getsignal(signal.SIGTERM)
            assert callable(before)
            signal.signal(signal.SIGTERM, lambda *arguments: before(*arguments))
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(0.05)
        print("checkpoint saved")
        """
    )
    assert output == "checkpoint saved\n"


def test_a_rank_may_stop_while_another_thread_leaves_a_block(tmp_path):
    output = output_of(
        f"""
        import faulthandler, os, sys, threading
        from opprof import profiler

        os.environ.update({RANK})
        faulthandler.dump_traceback_later(120, exit=True)
        sys.setswitchinterval(1e-5)
        done = threading.Event()

        def pass_through_blocks():
            while not done.is_set():
                with profiler.profile():
                    done.wait(0.0005)

        thread = threading.Thread(target=pass_through_blocks)
        thread.start()
        for _ in range(100):
            with profiler.profile(output={str(tmp_path / "run.json")!r}):
                done.wait(0.001)
                profiler.stop()
        done.set()
        thread.join()
        print("done")
        """
    )
    assert output == "done\n"
