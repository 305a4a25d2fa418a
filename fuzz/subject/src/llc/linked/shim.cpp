// Runs LLVM's passes for mirfuzz. It takes llc's flags, and works in one of three ways:
//
// --serve       Answers requests on standard input until it is closed.
// --edges       Lists the instrumented functions: `FIRST_EDGE EDGES OFFSET OBJECT`.
// otherwise     Compiles the LLVM IR on standard input, as llc does.
//
// A request is a line `BYTES CPU_MILLISECONDS MEMORY_BYTES EVERY_PASS PASS...` and a MIR file. A process
// of its own reads the file, and forks a runner, which takes the functions in turn. When a runner dies,
// the next starts from the function after. So a failure costs a fork, and the file is read once.
//
// The answer is records, each a line `TAG FUNCTION PASS BYTES` and that many bytes:
//   M  the function's MIR after a pass        C  the edges that it reached, as 32-bit features
//   D  it went through all passes             E  it did not: a line on how it ended, then its messages
//   U  these passes cannot run here           Z  the end of the answer
// PASS is -1 while the file is read. After a time-out the answer ends early, as it is a long wait.

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/CodeGen/MIRParser/MIRParser.h"
#include "llvm/CodeGen/MIRPrinter.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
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
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include <csignal>
#include <dlfcn.h>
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
  bool everyPass;
  std::vector<std::string> passes;
  std::string text;
} request;

// What a process was doing, for its parent to read once it has died.
struct Progress {
  int function, pass;
  long ticks;
  char limit;
} *volatile progress;

constexpr long tickMilliseconds = 50;
int answers;

void answer(char tag, StringRef payload = "") {
  std::string record;
  raw_string_ostream(record) << tag << ' ' << progress->function << ' ' << progress->pass << ' ' << payload.size()
                             << '\n' << payload;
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
void begin(int function) {
  *progress = {function, -1, 0, 0};
  // The timer counts CPU time, and so would miss a deadlock.
  alarm(60 + request.milliseconds / 100);
  if (ftruncate(STDERR_FILENO, 0) || lseek(STDERR_FILENO, 0, SEEK_SET))
    _exit(1);
}

// Runs `work` in a child. Says whether it came to its end, and answers for the function that it died in.
bool supervise(function_ref<void()> work) {
  alarm(0);
  pid_t child = fork();
  if (child == 0) {
    signal(SIGPROF, onTick);
    signal(SIGXFSZ, [](int) { progress->limit = 'F', _exit(1); });
    itimerval tick{{0, tickMilliseconds * 1000}, {0, tickMilliseconds * 1000}};
    setitimer(ITIMER_PROF, &tick, nullptr);
    work();
    _exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0)
    _exit(1);
  if (status == 0)
    return true;
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
    progress->limit = 'T';
  char kind = progress->limit ? progress->limit : WIFSIGNALED(status) ? 'S' : 'X';
  std::string messages(lseek(STDERR_FILENO, 0, SEEK_END), '\0');
  messages.resize(std::max<ssize_t>(0, pread(STDERR_FILENO, messages.data(), messages.size(), 0)));
  answer('E', kind + std::to_string(WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status)) + '\n' + messages);
  return false;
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

void readAndRun(Machine &machine) {
  LLVMContext context;
  int read = 0;
  begin(0);
  // Without embedded IR, this is called just before each function is read.
  auto parser = createMIRParser(MemoryBuffer::getMemBuffer(request.text, "<stdin>"), context, [&](Function &function) {
    begin(read++);
    setAttributes(function);
  });
  std::unique_ptr<Module> module = parser->parseIRModule(
      [&](StringRef, StringRef) { return machine.createDataLayout().getStringRepresentation(); });
  if (!module)
    _exit(1);
  setTarget(*module, machine);
  for (Function &function : *module)
    setAttributes(function);
  legacy::FunctionPassManager manager(module.get());
  auto *functions = new MachineModuleInfoWrapperPass(&machine);
  TargetPassConfig *config = machine.createPassConfig(manager);
  manager.add(new TargetLibraryInfoWrapperPass(machine.getTargetTriple()));
  manager.add(config);
  manager.add(functions);
  if (!addPasses(manager, *config))
    answer('U'), _exit(0);
  machine.getObjFileLowering()->Initialize(functions->getMMI().getContext(), machine);
  if (parser->parseMachineFunctions(*module, functions->getMMI()))
    _exit(1);
  manager.doInitialization();
  std::vector<Function *> all;
  for (Function &function : *module)
    if (!function.isDeclaration())
      all.push_back(&function);
  takeFeatures();
  signal(SIGPROF, SIG_IGN);
  auto runFrom = [&](size_t first) {
    for (size_t position = first; position < all.size(); ++position) {
      begin(position);
      manager.run(*all[position]);
      if (objectCount)
        answer('C', takeFeatures());
      answer('D');
    }
  };
  for (size_t first = 0; first < all.size() && !supervise([&] { runFrom(first); }) && progress->limit != 'T';)
    first = progress->function + 1;
  // To take all this apart would cost as much as to read it.
  _exit(0);
}

int serve() {
  std::unique_ptr<Machine> machine = machineFor(tripleName);
  // The machine keeps its subtarget, which takes milliseconds to make.
  LLVMContext context;
  Module blank("", context);
  setTarget(blank, *machine);
  auto *function = Function::Create(FunctionType::get(Type::getVoidTy(context), false), Function::ExternalLinkage, "f", blank);
  setAttributes(*function);
  machine->getSubtargetImpl(*function);

  progress = static_cast<Progress *>(mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  int messages = memfd_create("messages", 0);
  rlimit output{64 << 20, 64 << 20}, noCore{0, 0};
  answers = dup(STDOUT_FILENO);
  if (progress == MAP_FAILED || dup2(messages, STDOUT_FILENO) < 0 || dup2(messages, STDERR_FILENO) < 0)
    return 1;
  setrlimit(RLIMIT_FSIZE, &output);
  setrlimit(RLIMIT_CORE, &noCore);
  // A stack dump takes longer than all else, and an error's text says enough.
  install_fatal_error_handler([](void *, const char *reason, bool) {
    errs() << "LLVM ERROR: " << reason << '\n';
    _exit(128 + SIGABRT);
  });
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    size_t bytes = 0;
    words >> bytes >> request.milliseconds >> request.memory >> request.everyPass;
    request.passes.assign(std::istream_iterator<std::string>(words), {});
    request.text.resize(bytes);
    if (!std::cin.read(request.text.data(), bytes))
      return 1;
    supervise([&] { readAndRun(*machine); });
    answer('Z');
  }
  return 0;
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
  SmallString<0> code;
  raw_svector_ostream buffer(code);
  legacy::PassManager manager;
  manager.add(new TargetLibraryInfoWrapperPass(machine->getTargetTriple()));
  if (machine->addPassesToEmitFile(manager, buffer, nullptr, codegen::getFileType(), false))
    return errs() << "error: the target writes no such file\n", 1;
  takeFeatures();
  manager.run(*module);
  std::error_code error;
  raw_fd_ostream(outputName, error) << code;
  if (!error && !featureFile.empty())
    raw_fd_ostream(featureFile, error, sys::fs::OF_Append) << takeFeatures();
  return error || context.getDiagHandlerPtr()->HasErrors;
}

} // namespace

extern "C" {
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
