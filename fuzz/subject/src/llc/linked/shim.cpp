// Runs LLVM's passes for mirfuzz. It takes llc's flags, and works in one of three ways:
//
// --serve       Answers requests on standard input until it is closed.
// --edges       Lists the instrumented functions: `FIRST_EDGE EDGES OFFSET OBJECT`.
// otherwise     Compiles the LLVM IR on standard input, as llc does.
//
// A request is a line `BYTES CPU_MILLISECONDS MEMORY_BYTES EVERY_PASS HAS_IR PASS...` and a MIR file. A forked
// runner reads and runs one function after another, until the file ends or one of them kills it.
//
// The answer is records, each a line `TAG PASS BYTES` and that many bytes:
//   M  the function's MIR after a pass        C  the edges that it reached, as 32-bit features
//   D  it went through all passes             E  it did not: a line on how it ended, then its messages
//   U  these passes cannot run here           Z  the end of the answer
// PASS is -1 while the function is read.

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/CodeGen/MIRParser/MIRParser.h"
#include "llvm/CodeGen/MIRPrinter.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/RegisterClassInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/InitializePasses.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include <csignal>
#include <dlfcn.h>
#include <execinfo.h>
#include <iostream>
#include <iterator>
#include <link.h>
#include <sstream>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;

namespace {

codegen::RegisterCodeGenFlags llcFlags;
cl::opt<std::string> tripleName("mtriple"), language("x"), outputName("o", cl::init("-"));
cl::opt<std::string> inputName(cl::Positional, cl::init("-"));
cl::opt<char> level("O", cl::Prefix, cl::init('2'));
cl::opt<bool> serves("serve"), listsEdges("edges");
cl::opt<std::string> featureFile("mirfuzz-features");

#if LLVM_VERSION_MAJOR >= 20
using Machine = TargetMachine;
#else
using Machine = LLVMTargetMachine;
#endif

// The counters of one instrumented object. Its constructor announces them, before ours have run.
struct Counters {
  uint8_t *start, *end;
  const uintptr_t *places;
};
Counters objects[256];
unsigned objectCount;

// Each edge that was reached since the last call, times 8, plus about the logarithm of how often.
std::string takeFeatures() {
  std::string features;
  uint32_t edge = 0;
  for (Counters &object : MutableArrayRef(objects, objectCount))
    for (uint8_t *counter = object.start; counter != object.end; ++counter, ++edge)
      if (*counter) {
        uint32_t feature = edge * 8 + Log2_32(std::exchange(*counter, 0));
        features.append(reinterpret_cast<char *>(&feature), sizeof feature);
      }
  return features;
}

int listEdges() {
  size_t first = 0;
  for (Counters &object : MutableArrayRef(objects, objectCount)) {
    size_t count = object.end - object.start;
    // Each edge has an address, and a flag that is set at a function's entry.
    for (size_t entry = 0, next; object.places && entry < count; entry = next) {
      for (next = entry + 1; next < count && !(object.places[2 * next + 1] & 1);)
        ++next;
      Dl_info symbol;
      link_map *file;
      uintptr_t address = object.places[2 * entry];
      if (dladdr1(reinterpret_cast<void *>(address), &symbol, reinterpret_cast<void **>(&file), RTLD_DL_LINKMAP))
        outs() << first + entry << ' ' << next - entry << ' ' << address - file->l_addr << ' ' << file->l_name << '\n';
    }
    first += count;
  }
  return 0;
}

struct Request {
  long milliseconds, memory;
  bool everyPass, hasIR;
  std::vector<std::string> passes;
  std::string text;
} request;

// What a process was doing, for its parent to read once it has died.
struct Progress {
  int pass;
  long ticks;
  char limit;
} *volatile progress;

constexpr long tickMilliseconds = 50;
int answers;

void answer(char tag, StringRef payload = "") {
  std::string record;
  raw_string_ostream(record) << tag << ' ' << progress->pass << ' ' << payload.size() << '\n' << payload;
  // A limit must not cut a record short.
  sigset_t timers, old;
  sigemptyset(&timers);
  sigaddset(&timers, SIGPROF);
  sigaddset(&timers, SIGALRM);
  sigprocmask(SIG_BLOCK, &timers, &old);
  for (StringRef rest = record; !rest.empty();) {
    ssize_t written = write(answers, rest.data(), rest.size());
    if (written < 0)
      _exit(1);
    rest = rest.drop_front(written);
  }
  sigprocmask(SIG_SETMASK, &old, nullptr);
}

void onTick(int) {
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  if (usage.ru_maxrss * 1024 > request.memory)
    progress->limit = 'M';
  else if (++progress->ticks * tickMilliseconds > request.milliseconds)
    progress->limit = 'T';
  if (progress->limit)
    _exit(1);
}

// Starts the limits and the messages of one function afresh.
void begin() {
  *progress = {-1, 0, 0};
  // The timer counts CPU time, and so would miss a deadlock.
  alarm(60 + request.milliseconds / 100);
  errs().flush();
  if (ftruncate(STDERR_FILENO, 0) || lseek(STDERR_FILENO, 0, SEEK_SET))
    _exit(1);
}

[[noreturn]] void leave(int status) {
  errs().flush();
  // To take everything apart would cost as much as to make it.
  _exit(status);
}

void becomeRunner() {
  signal(SIGPROF, onTick);
  signal(SIGXFSZ, [](int) { progress->limit = 'F', _exit(1); });
  itimerval tick{{0, tickMilliseconds * 1000}, {0, tickMilliseconds * 1000}};
  setitimer(ITIMER_PROF, &tick, nullptr);
  begin();
}

// Answers for the function that a runner died in.
void reportDeath(int status) {
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
    progress->limit = 'T';
  char kind = progress->limit ? progress->limit : WIFSIGNALED(status) ? 'S' : 'X';
  std::string messages(lseek(STDERR_FILENO, 0, SEEK_END), '\0');
  messages.resize(std::max<ssize_t>(0, pread(STDERR_FILENO, messages.data(), messages.size(), 0)));
  answer('E', kind + std::to_string(WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status)) + '\n' + messages);
}

// Returns only in runners, once for each request.
void forkForEachRequest() {
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    size_t bytes = 0;
    words >> bytes >> request.milliseconds >> request.memory >> request.everyPass >> request.hasIR;
    request.passes.assign(std::istream_iterator<std::string>(words), {});
    request.text.resize(bytes);
    if (!std::cin.read(request.text.data(), bytes))
      _exit(1);
    pid_t runner = fork();
    if (runner == 0)
      return becomeRunner();
    int status = 0;
    if (runner < 0 || waitpid(runner, &status, 0) < 0)
      _exit(1);
    if (status != 0)
      reportDeath(status);
    answer('Z');
  }
  _exit(0);
}

// Stands before each pass and after the last.
struct Marker : MachineFunctionPass {
  static char ID;
  int next;
  bool prints;
  Marker(int next, bool prints) : MachineFunctionPass(ID), next(next), prints(prints) {}
  void getAnalysisUsage(AnalysisUsage &usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }
  bool runOnMachineFunction(MachineFunction &function) override {
    if (prints) {
      std::string text;
      raw_string_ostream out(text);
#if LLVM_VERSION_MAJOR >= 20
      printMIR(out, getAnalysis<MachineModuleInfoWrapperPass>().getMMI(), function);
#else
      printMIR(out, function);
#endif
      answer('M', text);
    }
    progress->pass = next;
    return false;
  }
};
char Marker::ID;

std::unique_ptr<Machine> machineFor(std::string name) {
  Triple triple(Triple::normalize(name.empty() ? sys::getDefaultTargetTriple() : name));
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(codegen::getMArch(), triple, error);
  std::optional<CodeGenOptLevel> optimisation = CodeGenOpt::parseLevel(level);
  if (!target || !optimisation) {
    errs() << "error: " << (target ? "no such level" : error) << '\n';
    exit(1);
  }
  TargetOptions options = codegen::InitTargetOptionsFromCodeGenFlags(triple);
#if LLVM_VERSION_MAJOR >= 21
  const Triple &spelt = triple;
#else
  const std::string &spelt = triple.str();
#endif
  return std::unique_ptr<Machine>(static_cast<Machine *>(
      target->createTargetMachine(spelt, codegen::getCPUStr(), codegen::getFeaturesStr(), options,
                                  codegen::getExplicitRelocModel(), codegen::getExplicitCodeModel(), *optimisation)));
}

void setAttributes(Function &function) {
  codegen::setFunctionAttributes(codegen::getCPUStr(), codegen::getFeaturesStr(), function);
}

void setTarget(Module &module, Machine &machine) {
#if LLVM_VERSION_MAJOR >= 21
  module.setTargetTriple(machine.getTargetTriple());
#else
  module.setTargetTriple(machine.getTargetTriple().str());
#endif
  module.setDataLayout(machine.createDataLayout());
}

bool addPasses(legacy::FunctionPassManager &manager, TargetPassConfig &config) {
  manager.add(new Marker(0, false));
  for (auto [position, name] : enumerate(request.passes)) {
    const PassInfo *info = PassRegistry::getPassRegistry()->getPassInfo(name);
    Pass *pass = info && info->getNormalCtor() ? info->getNormalCtor()() : nullptr;
    if (!pass || pass->getPassKind() != PT_Function)
      return false;
    std::string banner = "After " + pass->getPassName().str();
    config.addMachinePrePasses();
    manager.add(pass);
    config.addMachinePostPasses(banner);
    bool isLast = position + 1 == request.passes.size();
    manager.add(new Marker(position + !isLast, isLast || request.everyPass));
  }
  config.setInitialized();
  return true;
}

// One MIR file on its way through the request's passes.
class Session {
  Machine &machine;
  LLVMContext context;
  std::unique_ptr<Module> module;
  // The manager comes to own it.
  MachineModuleInfoWrapperPass *functions = new MachineModuleInfoWrapperPass(&machine);
  std::optional<legacy::FunctionPassManager> manager;
  // Those of making the passes, which go with the first function.
  std::string features;

public:
  explicit Session(Machine &machine) : machine(machine) {}

  // Without embedded IR, `beforeBody` is called for each function, once its YAML is read and no more than that.
  Module &read(StringRef text, function_ref<void(Function &)> beforeBody) {
    auto parser = createMIRParser(MemoryBuffer::getMemBuffer(text, "<stdin>"), context, [&](Function &function) {
      setAttributes(function);
      beforeBody(function);
    });
    module = parser->parseIRModule(
        [&](StringRef, StringRef) { return machine.createDataLayout().getStringRepresentation(); });
    if (!module)
      leave(1);
    setTarget(*module, machine);
    for (Function &function : *module)
      setAttributes(function);
    machine.getObjFileLowering()->Initialize(functions->getMMI().getContext(), machine);
    if (parser->parseMachineFunctions(*module, functions->getMMI()))
      leave(1);
    return *module;
  }

  MachineFunction &machineFunction(Function &function) { return *functions->getMMI().getMachineFunction(function); }

  void preparePasses() {
    manager.emplace(module.get());
    TargetPassConfig *config = machine.createPassConfig(*manager);
    manager->add(new TargetLibraryInfoWrapperPass(machine.getTargetTriple()));
    manager->add(config);
    manager->add(functions);
    if (!addPasses(*manager, *config))
      answer('U'), _exit(0);
    manager->doInitialization();
    features = takeFeatures();
  }

  void run(Function &function) {
    takeFeatures();
    manager->run(function);
    if (objectCount)
      answer('C', std::exchange(features, "") + takeFeatures());
    answer('D');
    functions->getMMI().deleteMachineFunctionFor(function);
  }
};

[[noreturn]] void runWithNewParser(Machine &machine) {
  Session session(machine);
  Module &module = session.read(request.text, [](Function &) {});
  session.preparePasses();
  for (Function &function : module)
    if (!function.isDeclaration()) {
      begin();
      session.run(function);
    }
  _exit(0);
}

// A new parser takes longer to make its tables of names than a pass takes for thirty functions, and it cannot be given a
// second file. But it reads no further than it has to. So the server stops one in the middle of a file whose rest is still
// blank, and each runner fills that in with its request.
[[noreturn]] void runWithWarmParser(Machine &machine) {
  constexpr size_t capacity = 1 << 20;
  auto document = [](StringRef name, StringRef body) {
    return ("\n---\nname: " + name + "\nbody: |\n  bb.0:\n    " + body + "\n...\n").str();
  };
  const std::string start = document("mirfuzz.tables", "KILL $noreg") + document("mirfuzz.fork", "");
  const std::string end = document("mirfuzz.end", "");
  char *text = static_cast<char *>(calloc(capacity + 1, 1));
  char *rest = copy(start, text);
  Session session(machine);
  Function *latest = nullptr;
  bool isRunner = false;
  session.read({text, capacity}, [&](Function &next) {
    Function *last = std::exchange(latest, &next);
    if (isRunner) {
      if (last->getName() != "mirfuzz.fork")
        session.run(*last);
      if (next.getName() == "mirfuzz.end")
        _exit(0);
      begin();
    } else if (last) {
      // This fills the target's cache of each register's aliases.
      RegisterClassInfo().runOnMachineFunction(session.machineFunction(*last));
      forkForEachRequest();
      isRunner = true;
      if (request.hasIR || start.size() + request.text.size() + end.size() > capacity)
        runWithNewParser(machine);
      copy(end, copy(request.text, rest));
      session.preparePasses();
    }
  });
  _exit(1);
}

template <typename T> T *sharedWithRunners() {
  void *memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    _exit(1);
  return static_cast<T *>(memory);
}

// What `dladdr` has said of the frames of earlier crashes. It takes a millisecond for each, and all runners have the same code.
struct Frame {
  const void *address;
  Dl_info symbol;
};
std::array<Frame, 4093> *knownFrames;

int serve() {
  progress = sharedWithRunners<Progress>();
  knownFrames = sharedWithRunners<std::remove_pointer_t<decltype(knownFrames)>>();
  // Its first call loads the unwinder.
  void *frame;
  backtrace(&frame, 1);
  int messages = memfd_create("messages", 0);
  rlimit output{64 << 20, 64 << 20}, noCore{0, 0};
  answers = dup(STDOUT_FILENO);
  if (dup2(messages, STDOUT_FILENO) < 0 || dup2(messages, STDERR_FILENO) < 0)
    return 1;
  setrlimit(RLIMIT_FSIZE, &output);
  setrlimit(RLIMIT_CORE, &noCore);
  // The verifier prints a whole function, word by word.
  errs().SetBufferSize(1 << 16);
  sys::AddSignalHandler([](void *) { errs().flush(); }, nullptr);
  std::atexit([] { leave(1); });
  // A stack dump takes longer than all else, and an error's text says enough.
  install_fatal_error_handler([](void *, const char *reason, bool) {
    errs() << "LLVM ERROR: " << reason << '\n';
    if (objectCount && progress->pass >= 0)
      answer('C', takeFeatures());
    leave(128 + SIGABRT);
  });
  std::ios::sync_with_stdio(false);
  runWithWarmParser(*machineFor(tripleName));
}

int compile() {
  LLVMContext context;
  SMDiagnostic complaint;
  std::unique_ptr<Module> module = parseIRFile(inputName, complaint, context);
  if (!module)
    return complaint.print("", errs()), 1;
  if (verifyModule(*module, &errs()))
    return errs() << "error: the input is not valid\n", 1;
  std::unique_ptr<Machine> machine = machineFor(tripleName.empty() ? Triple(module->getTargetTriple()).str() : tripleName);
  setTarget(*module, *machine);
  for (Function &function : *module)
    setAttributes(function);
  takeFeatures();
  SmallString<0> code;
  raw_svector_ostream buffer(code);
  {
    legacy::PassManager manager;
    manager.add(new TargetLibraryInfoWrapperPass(machine->getTargetTriple()));
    if (machine->addPassesToEmitFile(manager, buffer, nullptr, codegen::getFileType(), false))
      return errs() << "error: the target writes no such file\n", 1;
    manager.run(*module);
  }
  std::error_code error;
  raw_fd_ostream(outputName, error) << code;
  if (!error && !featureFile.empty())
    raw_fd_ostream(featureFile, error, sys::fs::OF_Append) << takeFeatures();
  return error || context.getDiagHandlerPtr()->HasErrors;
}

} // namespace

extern "C" {
__attribute__((visibility("default"))) int dladdr(const void *address, Dl_info *symbol) noexcept {
  Frame own{};
  Frame &frame = knownFrames ? (*knownFrames)[reinterpret_cast<uintptr_t>(address) % knownFrames->size()] : own;
  if (frame.address != address || !address) {
    frame.address = nullptr;
    if (!dladdr1(address, &frame.symbol, nullptr, 0))
      return 0;
    frame.address = address;
  }
  *symbol = frame.symbol;
  return 1;
}

__attribute__((visibility("default"))) void __sanitizer_cov_8bit_counters_init(uint8_t *start, uint8_t *end) {
  if (objectCount < std::size(objects) && (!objectCount || objects[objectCount - 1].start != start))
    objects[objectCount++] = {start, end, nullptr};
}

__attribute__((visibility("default"))) void __sanitizer_cov_pcs_init(const uintptr_t *start, const uintptr_t *) {
  if (objectCount)
    objects[objectCount - 1].places = start;
}
}

int main(int argc, char **argv) {
  InitLLVM stackDumps(argc, argv);
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  InitializeAllAsmPrinters();
  InitializeAllAsmParsers();
  for (auto initialise : {initializeCore, initializeCodeGen, initializeGlobalISel, initializeAnalysis, initializeScalarOpts,
                          initializeTransformUtils, initializeVectorization, initializeTarget})
    initialise(*PassRegistry::getPassRegistry());
  cl::ParseCommandLineOptions(argc, argv);
  return serves ? serve() : listsEdges ? listEdges() : compile();
}
